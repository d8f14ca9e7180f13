-- A lease is a placeholder that readers do not see, so any write or delete of the key ends it.
-- Its ETag is the generation, its ceiling the end of the hold, and its body names the holder.

--#needs lib/entry: call, now, head, is_live, ceiling_of, etag_of, with_body
--#needs write/outcome: outcome, outcome_with
--#needs write/toolbox: toolbox

-- Answers with the generation, which an earlier holder may have started.
local function take_lease(key, _, placeholder, lifetime)
  local raw, flags, deadline = head(key)
  if is_live(flags, deadline) then return outcome(Status.PRESENT) end
  if flags == Flag.LEASE and deadline > now then
    if ceiling_of(raw) > now then return outcome(Status.LEASE_HELD) end
    local holder = placeholder:sub(Header.FIXED_BYTES + 1)
    placeholder = with_body(placeholder, Header.FIXED_BYTES, Flag.LEASE, etag_of(raw), holder)
  elseif raw then
    toolbox().retire(key, raw, flags, deadline)
  end
  call('SET', key, placeholder, 'PX', lifetime)
  return outcome_with(Status.LEASED, etag_of(placeholder))
end

local function release_lease(key, _, holder)
  local raw, flags, deadline = head(key)
  if flags == Flag.LEASE and raw:sub(Header.FIXED_BYTES + 1) == holder then
    toolbox().move_deadline(key, raw, flags, deadline, deadline, 0)
  end
  return outcome(Status.DONE)
end
