-- Adds to a counter, and creates it if need be.
--
-- receipt  with an idempotency key, where the result is kept
-- terms    the new ETag, by, max, the end of the caller's period, and the time that the period was worked out from
-- fresh    the header of a new counter, or '' with `keep`

--#needs lib/entry: call, pack, unpack_bytes, band, bor, now, MAX_COUNTER_LENGTH, head, is_live, ceiling_of, with_body
--#needs lib/period: closed_until
--#needs write/outcome: outcome
--#needs write/toolbox: toolbox

local RECEIPT_LIFETIME = 600000
local format, match = string.format, string.match

-- A receipt is stored like an entry, with the counter's deadline as its ceiling.
local function keep_receipt(receipt, deadline, digits)
  local until_time = now + RECEIPT_LIFETIME
  local header = pack(Layout.ALL, Header.VERSION, Flag.RECEIPT, Header.FIXED_BYTES, #digits, until_time, deadline,
    ('\0'):rep(8), 0, 0, 0)
  call('SET', receipt, header .. digits)
  toolbox().index(receipt, header, Flag.RECEIPT, until_time)
end

local function increment(key, receipt, terms, fresh)
  if receipt then
    local raw, flags, deadline, _, length = head(receipt)
    if is_live(flags, deadline) then return outcome(Status.REPLAYED, ceiling_of(raw), tonumber(raw:sub(length + 1))) end
  end
  local by, max, period_end, counted_from = unpack_bytes('<i8i8I6I6', terms, 9)
  if period_end <= counted_from then return outcome(Status.PASSED) end
  -- A request stamped 23:59:59.999 can arrive after its counter was closed. It must not open that day again.
  if period_end <= closed_until() then return outcome(Status.PERIOD_CLOSED, closed_until()), 'stop' end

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
  local total = count + by
  if by > 0 and total > max and max <= Count.MAX then return outcome(Status.LIMIT_REACHED, ends, count) end
  if total > Count.MAX or total < -Count.MAX then return outcome(Status.OVERFLOW) end

  if raw and not live then toolbox().retire(key, raw, flags, deadline) end
  local digits = format('%d', total)
  if new_flags ~= Flag.COUNTER then new_flags = bor(new_flags, Flag.COUNTER) end
  call('SET', key, with_body(header, length, new_flags, terms, digits))
  if not live or new_flags ~= flags then toolbox().index(key, header, new_flags, ends) end
  if receipt then keep_receipt(receipt, ends, digits) end
  return outcome(Status.COUNTED, ends, total)
end
