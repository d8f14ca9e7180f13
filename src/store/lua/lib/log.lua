-- Appends to a partition's outbox. The first partition's outbox is the event log.
-- An id is a time that never falls, and a count of all events so far.

--#needs lib/entry: call, STATE, OUTBOX, now

local log_time, log_sequence

local function parse_id(id)
  local time, sequence = (id or '0-0'):match('(%d+)-(%d+)')
  return tonumber(time), tonumber(sequence)
end

local function is_after(id, other)
  local time, sequence = parse_id(id)
  local other_time, other_sequence = parse_id(other)
  return time > other_time or (time == other_time and sequence > other_sequence)
end

local function last_id()
  return string.format('%d-%d', log_time, log_sequence)
end

local function append(event)
  if not log_time then
    log_time, log_sequence = parse_id(call('HGET', STATE, 'last'))
    log_time = math.max(log_time, now)
  end
  log_sequence = log_sequence + 1
  call('XADD', OUTBOX, last_id(), 'e', event)
end

local function save_log_end()
  if log_time then call('HSET', STATE, 'last', last_id()) end
end
