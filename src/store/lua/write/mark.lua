-- Marks the outcome of an operation that changed what Redis may not evict, so that writes/confirmation.rs waits for the
-- replicas. `flags` and `deadline` are those of the entry that was there before.

--#needs lib/entry: band, PINNED

local function marked(answer, flags, deadline)
  -- A delete that finds nothing may repeat one that the replicas do not have yet.
  if flags and band(flags, PINNED) == 0 and deadline ~= Deadline.NEVER then return answer end
  return answer .. string.char(Status.MARK)
end
