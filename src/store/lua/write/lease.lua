-- A lease is a placeholder that readers do not see, so any write or delete of the key ends it.
-- Its ETag is the generation, its ceiling the end of the hold, and its body names the holder: four random bytes,
-- then the partition's count of cut-offs when the lease was given.
-- Where an ended entry stays as a stand-in, the same facts go into its header.

--#needs lib/entry: call, pack, unpack_bytes, now, head, is_live, ceiling_of, etag_of, with_body
--#needs lib/stand_in: stand_in, stands_in, save_lease
--#needs write/outcome: outcome, outcome_with
--#needs write/toolbox: toolbox

-- No hold is longer than a lease, so the clock that gave this one had come at least that close to its end.
local function is_held(hold_end)
  return hold_end > now and not toolbox().is_from_wrong_clock(hold_end - Span.LEASE)
end

local function lease_stand_in(key, raw, flags, placeholder, lifetime)
  local stale, held_until = stand_in(raw, flags)
  if is_held(held_until) then return outcome(Status.LEASE_HELD) end
  local lease_end, hold_end = unpack_bytes(Layout.DEADLINE.CEILING, placeholder)
  save_lease(key, raw, stale, hold_end, lease_end, placeholder:sub(Header.FIXED_BYTES + 1))
  -- The lease must outlast the stand-in if need be.
  call('PEXPIRE', key, lifetime, 'GT')
  return outcome_with(Status.LEASED, etag_of(raw) .. placeholder:sub(-8))
end

-- Answers with the generation, which an earlier holder may have started, and the holder.
local function take_lease(key, _, placeholder, lifetime)
  local raw, flags, deadline = head(key)
  if is_live(flags, deadline) then return outcome(Status.PRESENT) end
  placeholder = placeholder:sub(1, -5) .. pack('<I4', toolbox().cutoff_count() % 2 ^ 32)
  if raw and stands_in(raw, flags, deadline) then return lease_stand_in(key, raw, flags, placeholder, lifetime) end
  if flags == Flag.LEASE and deadline > now then
    if is_held(ceiling_of(raw)) then return outcome(Status.LEASE_HELD) end
    local holder = placeholder:sub(Header.FIXED_BYTES + 1)
    placeholder = with_body(placeholder, Header.FIXED_BYTES, Flag.LEASE, etag_of(raw), holder)
  elseif raw then
    toolbox().retire(key, raw, flags, deadline)
  end
  call('SET', key, placeholder, 'PX', lifetime)
  return outcome_with(Status.LEASED, etag_of(placeholder) .. placeholder:sub(-8))
end

local function release_lease(key, _, holder)
  local raw, flags, deadline = head(key)
  local stale, _, leased_until, stand_in_holder = stand_in(raw, flags or 0)
  if stand_in_holder == holder then
    save_lease(key, raw, stale, 0, leased_until, holder)
  elseif flags == Flag.LEASE and raw:sub(Header.FIXED_BYTES + 1) == holder then
    toolbox().move_deadline(key, raw, flags, deadline, deadline, 0)
  end
  return outcome(Status.DONE)
end
