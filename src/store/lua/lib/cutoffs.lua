-- Remembers manual cut-offs in a fixed amount of memory, so that what was read before one is not stored after it.
--
-- A partition numbers its cut-offs. A group's name is hashed to one of 4,096 fields of the state. The field describes
-- the latest cut-off among the groups that share it, and says whose that was; then the latest of any other group's.
-- So a group is mistaken for another only when two others that share its field have both been cut off.

--#needs lib/entry: call, pack, STATE, now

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
