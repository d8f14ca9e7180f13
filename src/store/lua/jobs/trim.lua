-- Drops some of an outbox's old events. Readers are told of the whole cut at once, through `trimmed`:
-- Redis itself would skip the gap silently.
--
-- ARGV[2]  the last id that may go
--
-- Returns how many it dropped; call again until that is 0.

--#needs lib/entry: call, STATE, OUTBOX
--#needs lib/log: parse_id, is_after

-- Given an id before the first, XREVRANGE would walk the whole stream.
if not call('XRANGE', OUTBOX, '-', ARGV[2], 'COUNT', '1')[1] then return 0 end
local newest = call('XREVRANGE', OUTBOX, ARGV[2], '-', 'COUNT', '1')[1]
if is_after(newest[1], call('HGET', STATE, 'trimmed')) then call('HSET', STATE, 'trimmed', newest[1]) end
local time, sequence = parse_id(newest[1])
local first_kept = string.format('%d-%d', time, sequence + 1)
local dropped = call('XTRIM', OUTBOX, 'MINID', '~', first_kept, 'LIMIT', '10000')
return dropped > 0 and dropped or call('XTRIM', OUTBOX, 'MINID', first_kept)
