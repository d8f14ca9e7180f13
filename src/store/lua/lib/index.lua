-- Keeps the deadline index, the group index and the outbox in step with entries.
-- A script that uses any of this calls finish() last.

--#needs lib/entry: call, pack, unpack_bytes, band, STATE, DUE, MEMBERS, now, PINNED, copied
--#needs lib/period: closed_until
--#needs lib/header: groups_of
--#needs lib/stand_in: kept_until
--#needs lib/log: append, save_log_end

local MAX_EVENT_BODY = 65536
-- One call removes many rows or keys at a fraction of the cost. unpack fails near 8,000 items.
local MAX_WAITING = 1000
local due_rows, member_rows, doomed, discarded = {}, {}, {}, {}
local doomed_count, closed_here = 0, nil

local function flush()
  if due_rows[1] then call('ZREM', DUE, unpack(due_rows)) due_rows = {} end
  if member_rows[1] then call('ZREM', MEMBERS, unpack(member_rows)) member_rows = {} end
end

-- Rows sort by group, then key. The time of the entry's end lets clean-up judge a row without touching its entry.
local function member_row(group, key, ends)
  return pack('<sc0BI6', group, key, 255, ends)
end

local function index(key, raw, flags, deadline)
  if flags == 0 then return end
  flush()
  if band(flags, PINNED) ~= 0 and deadline ~= Deadline.NEVER then
    call('ZADD', DUE, string.format('%d', deadline), key)
  end
  if band(flags, Flag.GROUPED) ~= 0 then
    local ends = kept_until(raw, flags, deadline)
    for group in groups_of(raw):gmatch('[^,]+') do call('ZADD', MEMBERS, '0', member_row(group, key, ends)) end
  end
end

local function unindex(key, raw, flags, deadline)
  if band(flags, PINNED) ~= 0 then due_rows[#due_rows + 1] = key end
  if band(flags, Flag.GROUPED) ~= 0 then
    for group in groups_of(raw):gmatch('[^,]+') do
      member_rows[#member_rows + 1] = member_row(group, key, kept_until(raw, flags, deadline))
      if #member_rows > MAX_WAITING then flush() end
    end
  end
end

local function record_event(key, raw, ended_at)
  local length, size = unpack_bytes(Layout.LENGTH.SIZE, raw)
  local entry = raw
  if size > MAX_EVENT_BODY then
    entry = raw:sub(1, length)
  elseif #raw < length + size then
    entry = call('GET', key)
    copied = copied + size
  end
  append(pack('<I6I6I2c0', ended_at, now, #key, key) .. entry)
end

-- Removes an entry's index rows and, if its deadline has come, records its event. The caller must then replace or
-- delete the entry, so that the event cannot be recorded twice.
local function retire(key, raw, flags, deadline, cut_off)
  if cut_off or deadline <= now then
    local ended_at = deadline < now and deadline or now
    if band(flags, Flag.NOTIFY) ~= 0 then record_event(key, raw, ended_at) end
    if band(flags, Flag.COUNTER) ~= 0 then closed_here = math.max(closed_here or 0, ended_at) end
  end
  unindex(key, raw, flags, deadline)
end

-- Retires an entry and deletes it when the script ends. Not for scripts that may write the key again.
local function discard(key, raw, flags, deadline, cut_off)
  if flags ~= 0 then
    if discarded[key] then return end
    discarded[key] = true
    retire(key, raw, flags, deadline, cut_off)
  end
  doomed_count = doomed_count + 1
  doomed[doomed_count] = key
end

-- Redis's TTL only collects the garbage, `slack` milliseconds after the deadline.
local function set_lifetime(key, raw, flags, deadline, slack)
  if deadline == Deadline.NEVER or band(flags, PINNED) ~= 0 then
    call('PERSIST', key)
  else
    call('PEXPIRE', key, string.format('%d', kept_until(raw, flags, deadline) - now + slack))
  end
end

local function move_deadline(key, raw, flags, old, deadline, ceiling, slack)
  call('SETRANGE', key, Offset.DEADLINE, pack('<I6I6', deadline, ceiling))
  if deadline == old then return end
  set_lifetime(key, raw, flags, deadline, slack)
  if flags ~= 0 then
    unindex(key, raw, flags, old)
    index(key, raw, flags, deadline)
  end
end

local function finish()
  flush()
  if doomed[1] then call('UNLINK', unpack(doomed)) end
  save_log_end()
  if closed_here and closed_here >= closed_until() then
    call('HSET', STATE, 'closed', closed_here, 'closed_at', call('TIME')[1])
  end
end
