-- Drops some of an outbox's old events. Readers are told of the whole cut at once, through `trimmed`:
-- Redis itself would skip the gap silently.
--
-- ARGV[2]  the id of the last event that may go
--
-- Returns how many it dropped; call again until that is 0.

--#needs lib/entry: call, STATE, OUTBOX
--#needs lib/log: parse_id, is_after

local last, trimmed = unpack(call('HMGET', STATE, 'last', 'trimmed'))
-- Redis has lost that event since the caller saw it, as after a failover.
if is_after(ARGV[2], last) then return 0 end
if is_after(ARGV[2], trimmed) then call('HSET', STATE, 'trimmed', ARGV[2]) end
local time, sequence = parse_id(ARGV[2])
local first_kept = string.format('%d-%d', time, sequence + 1)
local dropped = call('XTRIM', OUTBOX, 'MINID', '~', first_kept, 'LIMIT', '2000')
return dropped > 0 and dropped or call('XTRIM', OUTBOX, 'MINID', first_kept)
