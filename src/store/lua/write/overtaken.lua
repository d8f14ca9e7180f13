-- Whether a manual cut-off has overtaken a put or a refund.

--#needs lib/entry: unpack_bytes, now
--#needs lib/header: groups_of
--#needs lib/cutoffs: CUTOFF, cutoff_count, look_up
--#needs write/wrong_clock: is_from_wrong_clock

-- Whether test(number, time, grace_end) holds for the latest cut-off of any of the entry's groups.
local function any_cutoff(raw, test)
  for group in groups_of(raw):gmatch('[^,]+') do
    local _, _, _, own = look_up(group)
    if test(unpack_bytes(CUTOFF, own)) then return true end
  end
  return false
end

-- Whether a group of the entry was cut off after its value was read.
--
-- read  the put's `from` and the time of its lease, each NEVER if it has none; then the count of cut-offs, modulo
--       2^32, that the lease was given with
local function cut_off_since_read(raw, read)
  local from, leased_at, count_then = unpack_bytes('<I6I6I4', read)
  local count = cutoff_count()
  -- Counting settles what clocks cannot: a lease and a cut-off in one millisecond, or on replicas whose clocks differ.
  local since_lease = leased_at == Deadline.NEVER and 0 or (count - count_then) % 2 ^ 32
  -- A lease from an older version has random bits there, and a failover can set the count back. Its time must do.
  if since_lease > math.min(count, 2 ^ 24) then from, since_lease = math.min(from, leased_at), 0 end
  return any_cutoff(raw, function(number, time)
    -- A time from a wrong clock would refuse every `from` until it came.
    return number > count - since_lease or (from <= time and time > now - Span.LEASE and not is_from_wrong_clock(time))
  end)
end

-- Whether a cut-off has ended the members of one of the entry's groups since `from`.
local function members_ended_since(raw, from)
  return any_cutoff(raw, function(_, _, grace_end) return from <= grace_end and grace_end <= now end)
end
