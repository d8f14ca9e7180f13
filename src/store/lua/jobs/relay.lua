-- Copies events from another partition's outbox to the log, each once however often this is repeated.
--
-- ARGV[2]    the field that remembers the last id copied from that outbox
-- ARGV[3..]  ids and events, in order

--#needs lib/entry: call, STATE
--#needs lib/log: log_time, is_after, append, save_log_end

local last_copied = call('HGET', STATE, ARGV[2])
for position = 3, #ARGV, 2 do
  if log_time or is_after(ARGV[position], last_copied) then append(ARGV[position + 1]) end
end
if log_time then call('HSET', STATE, ARGV[2], ARGV[#ARGV - 1]) end
save_log_end()
