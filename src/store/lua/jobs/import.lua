-- Applies lines of an export to one partition, in order, and passes over those that it already has.
--
-- KEYS[6]    the entries with notify that this import has brought, and that end soon
-- KEYS[7]    the stage, which holds the whole entry when a write brings only its header
-- KEYS[8..]  each write's key
-- ARGV[2]    the import's stamp
-- ARGV[3]    the last line that the caller has sent here before
-- ARGV[4]    for each write, its letter in backup/record.rs and its line's number
-- ARGV[5..]  each write's label and value
--
-- Returns 1 or 0 for each write, as it was stored or not. Returns nothing if earlier lines have been lost.

--#needs lib/entry: call, unpack_bytes, band, STATE, OUTBOX, FIRST_KEY, now, head, is_live, etag_of
--#needs lib/stand_in: stands_in
--#needs lib/log: log_time, is_after, append
--#needs lib/index: index, retire, record_event, finish
--#needs lib/cutoffs: CUTOFF, NAME_BYTES, cutoff_count

local SEEN, STAGE = KEYS[FIRST_KEY], KEYS[FIRST_KEY + 1]
local SOON = 3600000

-- An export can bring an entry twice, or both an entry and its event. The first may have been recorded, and be gone
-- from its key, before the second comes.
local function is_first(key, etag)
  return call('HSET', SEEN, etag .. key, '') == 1
end

local function set(key, entry, lifetime, ...)
  if lifetime == '' then return call('SET', key, entry, ...) end
  return call('SET', key, entry, 'PX', lifetime, ...)
end

local function entry(key, lifetime, stored)
  local flags, length, size, deadline = unpack_bytes(Layout.FLAGS.LENGTH.SIZE.DEADLINE, stored)
  local whole, notify = #stored == length + size, band(flags, Flag.NOTIFY) ~= 0
  if flags == 0 and whole and set(key, stored, lifetime, 'NX') then return true end
  if notify and deadline <= now + SOON and not is_first(key, etag_of(stored)) then return false end
  local raw, old_flags, old_deadline = head(key)
  if raw then
    if etag_of(raw) == etag_of(stored) then return false end
    if is_live(old_flags, old_deadline) or stands_in(raw, old_flags, old_deadline) then
      -- A caller's write is newer than the export. Had it met this entry, it would have recorded its event.
      if notify and deadline <= now then record_event(key, stored, deadline) end
      return false
    end
    retire(key, raw, old_flags, old_deadline)
  end
  if whole then
    set(key, stored, lifetime)
  else
    call('RENAME', STAGE, key)
    if lifetime ~= '' then call('PEXPIRE', key, lifetime) end
  end
  index(key, stored, flags, deadline)
  return true
end

local function later_event(key, etag, event)
  local raw = head(key)
  if (raw and etag_of(raw) == etag) or not is_first(key, etag) then return false end
  append(event)
  return true
end

local function extends_log(id)
  return not log_time and is_after(id, call('HGET', STATE, 'last'))
end

local function logged_event(_, id, event)
  if extends_log(id) then
    call('XADD', OUTBOX, id, 'e', event)
    call('HSET', STATE, 'last', id)
  else
    -- The namespace has recorded events of its own meanwhile. A new id is better than a lost event.
    append(event)
  end
  return true
end

local function log_start(_, id)
  if extends_log(id) then call('HSET', STATE, 'trimmed', id, 'last', id) end
end

local function add_field(hash, field, text)
  return not call('HGET', hash, field) and call('HSET', hash, field, text)
end

local function cutoffs(_, field, remembered)
  local number = unpack_bytes(CUTOFF, remembered, NAME_BYTES + 1)
  if add_field(STATE, field, remembered) and number > cutoff_count() then call('HSET', STATE, 'cutoffs', number) end
end

local restorers = {
  e = entry, i = entry, v = later_event, l = logged_event, t = log_start, r = add_field, s = add_field, c = cutoffs,
  -- A replica that serves the webhook has made a record already. Replacing it ends that replica's claim.
  w = function(hash, name, record) return call('HSET', hash, name, record) end,
  z = function() call('UNLINK', SEEN) end,
}

local stamp, reached = unpack(call('HMGET', STATE, 'import', 'imported_line'))
reached = stamp == ARGV[2] and tonumber(reached) or 0
if reached < tonumber(ARGV[3]) then return false end
if stamp ~= ARGV[2] then call('UNLINK', SEEN) end

local results = {}
local ok, failure = pcall(function()
  for place = 1, #ARGV[4] / 7 do
    local letter, line = unpack_bytes('<c1I6', ARGV[4], place * 7 - 6)
    results[place] = '0'
    if line > reached then
      local key, label, value = KEYS[FIRST_KEY + 1 + place], ARGV[3 + 2 * place], ARGV[4 + 2 * place]
      if restorers[letter](key, label, value) then results[place] = '1' end
      reached = line
    end
  end
end)
finish()
call('HSET', STATE, 'import', ARGV[2], 'imported_line', string.format('%d', reached))
if not ok then error(failure) end
return table.concat(results)
