-- Drops a slice of an outbox's old events. Readers are told of the whole cut at once, through `trimmed`:
-- Redis itself would skip the gap silently.
--
-- ARGV[2]  the last id that may go
--
-- Returns how many it dropped; call again until that is 0.

local newest = call('XREVRANGE', OUTBOX, ARGV[2], '-', 'COUNT', '1')[1]
if not newest then return 0 end
if is_after(newest[1], call('HGET', STATE, 'trimmed')) then call('HSET', STATE, 'trimmed', newest[1]) end
local time, sequence = parse_id(newest[1])
local first_kept = string.format('%d-%d', time, sequence + 1)
local dropped = call('XTRIM', OUTBOX, 'MINID', '~', first_kept, 'LIMIT', '10000')
return dropped > 0 and dropped or call('XTRIM', OUTBOX, 'MINID', first_kept)
