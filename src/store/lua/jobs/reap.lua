-- Ends counters, receipts and entries with notify that the deadline index says are due.
-- It checks each again, so any number of replicas may run it at once.
--
-- Returns how many keys it got through, and how many it ended.

--#needs lib/entry: band, now, PINNED
--#needs lib/index: due_rows, discard
--#needs lib/each: each_entry

local ended = 0
local done = each_entry(function(key, raw, flags, deadline)
  if not raw or band(flags, PINNED) == 0 or deadline == Deadline.NEVER then
    due_rows[#due_rows + 1] = key
  elseif deadline <= now then
    discard(key, raw, flags, deadline)
    ended = ended + 1
  end
end)
return {done, ended}
