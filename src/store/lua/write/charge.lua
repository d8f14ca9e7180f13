-- Charges all the windows of a quota that a call names, or none.
--
-- receipt      with an idempotency key, where the result is kept
-- terms        the new ETag, by, a refund's `from`, and whether Redis is full
-- limits       for each window: its number, its max, and the start and the end of the present period
-- fingerprint  with an idempotency key, what the call does
--
-- A quota is a counter whose note holds a record for each window. Its JSON body only shows them to readers.
-- The outcome is followed by the records, which counting.rs reads.

--#needs lib/entry: call, pack, unpack_bytes, now, head, is_live
--#needs lib/note: note_of
--#needs lib/period: closed_until
--#needs write/outcome: outcome, outcome_with
--#needs write/receipt: keep_receipt, replay
--#needs write/toolbox: toolbox

local NAMES = {'minute', 'hour', 'day', 'week', 'month', 'quarter', 'year'}
-- A window's place in NAMES, its value, its start and its end. A limit has the same shape.
local RECORD, RECORD_BYTES = '<Bi8I6I6', 21
local QUOTA = Layout.VERSION.FLAGS.LENGTH.SIZE.DEADLINE.CEILING.ETAG .. 'c0c0c0'
local NEW_LABELS = pack('<I2Bc0BB', 0, 0, '\16application/json', 0, Note.QUOTA)
local byte, format = string.byte, string.format

-- The quota in hand, by window number. Charges share the tables, because making them costs more than clearing them.
local values, starts, ends = {}, {}, {}

-- Returns the records, the JSON body and the end of the last window.
local function written_out()
  local records, json, last_end = '', '{', 0
  for window = 1, #NAMES do
    local window_end = ends[window]
    -- A window that has ended stays, so that a charge stamped just before its end still finds what was used.
    if window_end then
      records = records .. pack(RECORD, window, values[window], starts[window], window_end)
      json = format('%s"%s":{"value":%d,"resets_at_ms":%d},', json, NAMES[window], values[window], window_end)
      if window_end > last_end then last_end = window_end end
    end
  end
  return records, json:sub(1, -2) .. '}', last_end
end

local function charge(key, receipt, terms, limits, fingerprint)
  local repeated = receipt and replay(receipt, fingerprint)
  if repeated then return repeated end
  local by, from, full = unpack_bytes('<i8I6B', terms, 9)

  local raw, flags, deadline, _, length = head(key)
  local live = is_live(flags, deadline)
  local labels, new_flags, ceiling = NEW_LABELS, Flag.COUNTER, Deadline.NEVER
  for window = 1, #NAMES do ends[window] = false end
  if live then
    local first = note_of(raw, length, Note.QUOTA)
    if not first then return outcome(Status.NOT_A_QUOTA) end
    labels, new_flags, ceiling = raw:sub(First.GROUPS_LENGTH, first - 1), flags, unpack_bytes(Layout.CEILING, raw)
    for position = first, length, RECORD_BYTES do
      local window, value, start, window_end = unpack_bytes(RECORD, raw, position)
      -- A deadline that was moved nearer ends the windows too.
      values[window], starts[window], ends[window] = value, start, window_end < deadline and window_end or deadline
    end
  end

  local refused = false
  for position = 1, #limits, RECORD_BYTES do
    local window, max, start, period_end = unpack_bytes(RECORD, limits, position)
    local last_end = ends[window]
    -- A window that starts well in the future was left by a clock that has since been set back.
    if not last_end or last_end <= now or starts[window] > now + Span.LEAD then
      -- As with a counter, a late request must not open a period again after its quota was closed.
      if period_end <= closed_until() then return outcome(Status.PERIOD_CLOSED, closed_until()), 'stop' end
      -- After a change of zone or anchor, the period can reach back into the window before.
      if last_end and last_end > start and last_end <= now then start = last_end end
      values[window], starts[window], ends[window] = 0, start, period_end < ceiling and period_end or ceiling
    end
    refused = refused or (by > 0 and values[window] + by > max)
  end
  if refused then return outcome_with(Status.LIMIT_REACHED, (written_out())) end

  local changed = by > 0
  for position = 1, #limits, RECORD_BYTES do
    local window = byte(limits, position)
    if by > 0 then
      values[window] = values[window] + by
    elseif by < 0 and values[window] > 0 and from >= starts[window] then
      values[window], changed = math.max(values[window] + by, 0), true
    end
  end
  if full == 1 and (changed or receipt) then return outcome(Status.FULL) end

  local records, json, last_end = written_out()
  if changed then
    local moved = not live or last_end ~= deadline
    if raw and moved then toolbox().retire(key, raw, flags, deadline) end
    local quota = pack(QUOTA, Header.VERSION, new_flags, Last.ETAG + #labels + #records, #json, last_end, ceiling, terms,
      labels, records, json)
    call('SET', key, quota)
    if moved then toolbox().index(key, quota, new_flags, last_end) end
  end
  if receipt then keep_receipt(receipt, fingerprint, last_end, records) end
  return outcome_with(Status.COUNTED, records)
end
