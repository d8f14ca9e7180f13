-- Applies an import's writes to one partition, in order, and passes over those that it already has.
--
-- KEYS[6]    the entries with notify that this import has brought, and that end soon
-- KEYS[7]    the stage, where a large entry is put together. It has no TTL, so that Redis does not evict it midway.
-- KEYS[8..]  each write's key
-- ARGV[2]    the import's stamp
-- ARGV[3]    the last step that the caller has sent here before
-- ARGV[4]    for each write, its Restore and its step
-- ARGV[5..]  each write's label and value
--
-- Returns 1 or 0 for each write, as it was stored or not. Returns nothing if earlier ones have been lost.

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

-- Taking all the room at once saves Redis from moving the value as it grows.
local function stage(_, last_offset, header)
  call('UNLINK', STAGE)
  call('SETRANGE', STAGE, last_offset, '\0')
  call('SETRANGE', STAGE, '0', header)
end

local function part(_, offset, bytes)
  if call('EXISTS', STAGE) == 1 then call('SETRANGE', STAGE, offset, bytes) end
end

-- Of a staged entry, `stored` is only the header.
local function entry(key, lifetime, stored)
  local flags, length, size, deadline = unpack_bytes(Layout.FLAGS.LENGTH.SIZE.DEADLINE, stored)
  local whole, notify = #stored == length + size, band(flags, Flag.NOTIFY) ~= 0
  if flags == 0 and whole and set(key, stored, lifetime, 'NX') then return true end
  -- Under an allkeys policy, Redis may evict the stage as it may any entry.
  if not whole and call('EXISTS', STAGE) == 0 then return false end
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
  [Restore.ENTRY] = entry, [Restore.RECEIPT] = entry, [Restore.STAGE] = stage, [Restore.PART] = part,
  [Restore.LOG_START] = log_start, [Restore.LOGGED_EVENT] = logged_event, [Restore.LATER_EVENT] = later_event,
  [Restore.RULE] = add_field, [Restore.SCHEDULE] = add_field, [Restore.CUTOFFS] = cutoffs,
  -- A replica that serves the webhook has made a record already. Replacing it ends that replica's claim.
  [Restore.WEBHOOK] = function(hash, name, record) return call('HSET', hash, name, record) end,
  [Restore.END] = function() call('UNLINK', SEEN, STAGE) end,
}

local stamp, reached = unpack(call('HMGET', STATE, 'import', 'import_step'))
reached = stamp == ARGV[2] and tonumber(reached) or 0
if reached < tonumber(ARGV[3]) then return false end
if stamp ~= ARGV[2] then call('UNLINK', SEEN, STAGE) end

local results = {}
local ok, failure = pcall(function()
  for place = 1, #ARGV[4] / 7 do
    local restore, step = unpack_bytes('<BI6', ARGV[4], place * 7 - 6)
    results[place] = '0'
    if step > reached then
      local key, label, value = KEYS[FIRST_KEY + 1 + place], ARGV[3 + 2 * place], ARGV[4 + 2 * place]
      if restorers[restore](key, label, value) then results[place] = '1' end
      reached = step
    end
  end
end)
finish()
call('HSET', STATE, 'import', ARGV[2], 'import_step', string.format('%d', reached))
if not ok then error(failure) end
return table.concat(results)
