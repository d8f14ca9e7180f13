-- A lease is a placeholder that readers do not see, so any write or delete of the key ends it.
-- Its ETag is the generation, its ceiling the end of the hold, and its body names the holder.

-- Answers with the generation, which an earlier holder may have started.
local function take_lease(key, _, placeholder, lifetime)
  local raw, flags, deadline = head(key)
  if is_live(flags, deadline) then return outcome(PRESENT) end
  if flags == LEASE and deadline > now then
    if ceiling_of(raw) > now then return outcome(LEASE_HELD) end
    placeholder = with_body(placeholder, FIXED_LENGTH, LEASE, etag_of(raw), placeholder:sub(FIXED_LENGTH + 1))
  elseif raw then
    toolbox().retire(key, raw, flags, deadline)
  end
  call('SET', key, placeholder, 'PX', lifetime)
  return outcome_with(BYTES, etag_of(placeholder))
end

local function release_lease(key, _, holder)
  local raw, flags, deadline = head(key)
  if flags == LEASE and raw:sub(FIXED_LENGTH + 1) == holder then
    toolbox().move_deadline(key, raw, flags, deadline, deadline, 0)
  end
  return outcome(DONE)
end
