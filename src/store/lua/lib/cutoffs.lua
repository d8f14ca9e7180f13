-- Remembers manual cut-offs in a fixed amount of memory, so that what was read before one is not stored after it.
--
-- A partition numbers its cut-offs. A group's name is hashed to one of 4,096 fields of the state. The field describes
-- the latest cut-off among the groups that share it, and says whose that was; then the latest of any other group's.
-- So a group is mistaken for another only when two others that share its field have both been cut off.

--#needs lib/entry: call, pack, unpack_bytes, STATE, now
--#needs lib/header: groups_of

-- A cut-off is its number, the time of the call, and the time at which its grace ends.
local CUTOFF, CUTOFF_BYTES, NAME_BYTES = '<I6I6I6', 18, 8

local function cutoff_count()
  return tonumber(call('HGET', STATE, 'cutoffs')) or 0
end

-- Returns the group's field, its hashed name, the latest cut-off of the other groups in that field, and the latest
-- that may have been this group's.
local function look_up(group)
  local hash = redis.sha1hex(group)
  local field, name = 'cutoff:' .. hash:sub(1, 3), hash:sub(-NAME_BYTES)
  local stored = call('HGET', STATE, field) or name .. ('\0'):rep(2 * CUTOFF_BYTES)
  local latest, earlier = stored:sub(NAME_BYTES + 1, -CUTOFF_BYTES - 1), stored:sub(-CUTOFF_BYTES)
  if stored:sub(1, NAME_BYTES) == name then return field, name, earlier, latest end
  return field, name, latest, earlier
end

local function remember_cutoff(group, grace_end)
  local field, name, of_others = look_up(group)
  local number = cutoff_count() + 1
  call('HSET', STATE, 'cutoffs', number, field, name .. pack(CUTOFF, number, now, grace_end) .. of_others)
end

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
    -- A time far ahead was left by a wrong clock, and would refuse every `from` until it came.
    return number > count - since_lease or (from <= time and time > now - Span.LEASE and time <= now + Span.LEAD)
  end)
end

-- Whether a cut-off has ended the members of one of the entry's groups since `from`.
local function members_ended_since(raw, from)
  return any_cutoff(raw, function(_, _, grace_end) return from <= grace_end and grace_end <= now end)
end
