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
--#needs lib/period: closed_until
--#needs write/outcome: outcome, outcome_with
--#needs write/receipt: keep_receipt, replay
--#needs write/toolbox: toolbox

-- Lua's `..` copies text far faster than string.format and struct.pack do, so they are kept for numbers.
local OPENINGS = {
  '"minute":{"value":', '"hour":{"value":', '"day":{"value":', '"week":{"value":', '"month":{"value":',
  '"quarter":{"value":', '"year":{"value":',
}
-- A window's place in OPENINGS, its value, its start and its end. A limit has the same shape.
local RECORD, RECORD_BYTES = '<Bddd', 25
local UP_TO_ETAG = Layout.VERSION.FLAGS.LENGTH.SIZE.DEADLINE.CEILING.ETAG
local NEW_LABELS = '\0\0\0\16application/json\0' .. string.char(Note.QUOTA)
local format, sub = string.format, string.sub

-- The quota in hand, by window. Charges share the tables, because making them costs more than clearing them.
local values, starts, ends = {0, 0, 0, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0}
-- The rest of a window's JSON, by its end, which most quotas of a round share.
local closings = {}

-- The last call's limits, as sent and as a list. The charges of a round mostly have the same.
local last_limits, last_list

local function list_of(limits)
  if limits ~= last_limits then
    last_limits, last_list = limits, {}
    for position = 1, #limits, RECORD_BYTES do last_list[#last_list + 1] = {unpack_bytes(RECORD, limits, position)} end
  end
  return last_list
end

-- Returns the records, the JSON body up to its last brace, and the end of the last window.
local function written_out()
  local records, json, separator, last_end = '', '', '{', 0
  for window = 1, #OPENINGS do
    local window_end = ends[window]
    -- A window that has ended stays, so that a charge stamped just before its end still finds what was used.
    if window_end then
      local value, closing = values[window], closings[window_end] or format(',"resets_at_ms":%d}', window_end)
      closings[window_end] = closing
      records = records .. pack(RECORD, window, value, starts[window], window_end)
      json, separator = json .. separator .. OPENINGS[window] .. format('%d', value) .. closing, ','
      if window_end > last_end then last_end = window_end end
    end
  end
  return records, json, last_end
end

local function charge(key, receipt, terms, limits, fingerprint)
  local repeated = receipt and replay(receipt, fingerprint)
  if repeated then return repeated end
  local by, from, full = unpack_bytes('<ddB', terms, 9)

  local raw, flags, deadline, _, length = head(key)
  local live = is_live(flags, deadline)
  local labels, new_flags, ceiling = NEW_LABELS, Flag.COUNTER, Deadline.NEVER
  for window = 1, #OPENINGS do ends[window] = false end
  if live then
    local first = First.GROUPS_LENGTH + #labels
    -- Only a quota that has joined a group has other labels than a new one.
    if first > length or sub(raw, First.GROUPS_LENGTH, first - 1) ~= labels then
      first = toolbox().note_of(raw, length, Note.QUOTA)
      if not first then return outcome(Status.NOT_A_QUOTA) end
      labels = sub(raw, First.GROUPS_LENGTH, first - 1)
    end
    new_flags, ceiling = flags, unpack_bytes(Layout.CEILING, raw)
    for position = first, length, RECORD_BYTES do
      local window, value, start, window_end = unpack_bytes(RECORD, raw, position)
      -- A deadline that was moved nearer ends the windows too.
      values[window], starts[window], ends[window] = value, start, window_end < deadline and window_end or deadline
    end
  end

  local named, refused = list_of(limits), false
  for place = 1, #named do
    local limit = named[place]
    local window, max, start, period_end = limit[1], limit[2], limit[3], limit[4]
    local last_end = ends[window]
    if not last_end or last_end <= now or starts[window] > now and toolbox().is_from_wrong_clock(starts[window]) then
      -- As with a counter, a late request must not open a period again after its quota was closed.
      if period_end <= closed_until() and toolbox().closing_holds() then
        return outcome(Status.PERIOD_CLOSED, closed_until()), 'stop'
      end
      -- After a change of zone or anchor, the period can reach back into the window before.
      if last_end and last_end > start and last_end <= now then start = last_end end
      values[window], starts[window], ends[window] = 0, start, period_end < ceiling and period_end or ceiling
    end
    refused = refused or (by > 0 and values[window] + by > max)
  end
  if refused then return outcome_with(Status.LIMIT_REACHED, (written_out())) end

  local changed = by > 0
  for place = 1, #named do
    local window = named[place][1]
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
    length = Last.ETAG + #labels + #records
    local quota = pack(UP_TO_ETAG, Header.VERSION, new_flags, length, #json + 1, last_end, ceiling, terms)
      .. labels .. records .. json .. '}'
    call('SET', key, quota)
    if moved then toolbox().index(key, quota, new_flags, last_end) end
  end
  if receipt then keep_receipt(receipt, fingerprint, last_end, records) end
  return outcome_with(Status.COUNTED, records)
end
