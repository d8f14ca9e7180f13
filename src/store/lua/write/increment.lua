-- Adds to a counter, and creates it if need be.
--
-- receipt  with an idempotency key, where the result is kept
-- terms    the new ETag; by; the max or, for a negative by, the min; the end of the caller's period; and the time
--          that the period was worked out from
-- fresh    the header of a new counter, or '' with `keep`
-- extras   only with an idempotency key or for a refund: the call's fingerprint, a refund's `from` or else NEVER,
--          whether the window starts with its counter, and whether Redis is full

--#needs lib/entry: call, unpack_bytes, band, bor, MAX_COUNTER_LENGTH, head, is_live, with_body
--#needs lib/period: closed_until
--#needs write/outcome: outcome
--#needs write/receipt: keep_receipt, replay
--#needs write/toolbox: toolbox

local format, match = string.format, string.match

-- Whether this live counter is the one that was charged at `from`. The caller has checked the calendar.
local function was_charged(raw, length, from, starts_with_counter)
  local note = toolbox().note_of(raw, length, Note.START)
  local start = note and unpack_bytes('<I6', raw, note)
  if start and from >= start then return true end
  if start and starts_with_counter == 1 then return false end
  return not toolbox().members_ended_since(raw, from)
end

local function increment(key, receipt, terms, fresh, extras)
  local fingerprint, refunded_at, starts_with_counter, full
  if extras then
    fingerprint, refunded_at, starts_with_counter, full = unpack_bytes('<c8I6BB', extras)
    local repeated = receipt and replay(receipt, fingerprint, 'increment')
    if repeated then return repeated end
    if full == 1 then return outcome(Status.FULL) end
  end
  local by, bound, period_end, counted_from = unpack_bytes('<i8i8I6I6', terms, 9)
  if period_end <= counted_from then return outcome(Status.PASSED) end
  -- A request stamped 23:59:59.999 can arrive after its counter was closed. It must not open that day again.
  if period_end <= closed_until() and toolbox().closing_holds() then
    return outcome(Status.PERIOD_CLOSED, closed_until()), 'stop'
  end

  local raw, flags, deadline, size, length = head(key)
  local live = is_live(flags, deadline)
  local count, header, new_flags, ends = 0, raw, flags, deadline
  if live then
    local digits = size <= MAX_COUNTER_LENGTH and match(raw, '^%s*([-+]?%d+)%s*$', length + 1)
    if not digits or band(flags, Flag.STALE) ~= 0 then return outcome(Status.NOT_A_COUNTER) end
    count = digits + 0
    if count > Count.MAX or count < -Count.MAX then return outcome(Status.OVERFLOW) end
  elseif fresh == '' then
    return outcome(Status.MISSING)
  else
    header = fresh
    new_flags, length, ends = unpack_bytes(Layout.FLAGS.LENGTH.DEADLINE, fresh)
  end
  if extras and refunded_at ~= Deadline.NEVER
    and not (live and was_charged(raw, length, refunded_at, starts_with_counter)) then
    return outcome(Status.WINDOW_OVER)
  end
  local total = count + by
  if by > 0 and total > bound or by < 0 and total < bound then return outcome(Status.LIMIT_REACHED, ends, count) end
  if total > Count.MAX or total < -Count.MAX then return outcome(Status.OVERFLOW) end

  if raw and not live then toolbox().retire(key, raw, flags, deadline) end
  local digits = format('%d', total)
  if new_flags ~= Flag.COUNTER then new_flags = bor(new_flags, Flag.COUNTER) end
  call('SET', key, with_body(header, length, new_flags, terms, digits))
  if not live or new_flags ~= flags then toolbox().index(key, header, new_flags, ends) end
  if receipt then keep_receipt(receipt, fingerprint, ends, digits) end
  return outcome(Status.COUNTED, ends, total)
end
