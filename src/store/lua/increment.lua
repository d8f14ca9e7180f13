-- Adds to a counter, and creates it if need be.
--
-- receipt  with an idempotency key, where the result is kept
-- terms    by, max, the end of the caller's period, and the time that the period was worked out from
-- fresh    the header of a new counter. With `keep` the period never ends and only the ETag counts.

local MAX_COUNT, RECEIPT_LIFETIME = 2 ^ 53 - 1, 600000

-- A receipt is stored like an entry, with the counter's deadline as its ceiling.
local function keep_receipt(receipt, deadline, digits)
  local until_time = now + RECEIPT_LIFETIME
  local header = build({
    flags = RECEIPT, size = #digits, deadline = until_time, ceiling = deadline, etag = string.rep('\0', 8),
    groups = '', zone = '', type_length = 0, labels = '',
  })
  call('SET', receipt, header .. digits)
  index(receipt, header, RECEIPT, until_time)
end

local function increment(key, receipt, terms, fresh, keep)
  if receipt then
    local raw, flags, deadline, _, length = head(receipt)
    if is_live(flags, deadline) then return outcome(REPLAYED, ceiling_of(raw), tonumber(raw:sub(length + 1))) end
  end
  local by, max, period_end, counted_from = unpack_bytes('<i8i8I6I6', terms)
  if period_end <= counted_from then return outcome(PASSED) end
  -- A request stamped 23:59:59.999 can arrive after its counter was closed. It must not open that day again.
  if period_end <= closed_until() then return outcome(AGAIN, closed_until()) end

  local raw, flags, deadline, size, length = head(key)
  local live = is_live(flags, deadline)
  local count, header, new_flags, ends = 0, raw, flags, deadline
  if live then
    count = size <= MAX_COUNTER_LENGTH and tonumber(raw:match('^%s*([-+]?%d+)%s*$', length + 1) or '')
    if not count then return outcome(NOT_A_COUNTER) end
    if count > MAX_COUNT or count < -MAX_COUNT then return outcome(OVERFLOW) end
  elseif keep then
    return outcome(MISSING)
  else
    header = fresh
    new_flags, length, ends = unpack_bytes('<xBI2xxxxI6', fresh)
  end
  local total = count + by
  if by > 0 and total > max and max <= MAX_COUNT then return outcome(LIMIT_REACHED, ends, count) end
  if total > MAX_COUNT or total < -MAX_COUNT then return outcome(OVERFLOW) end

  if raw and not live then retire(key, raw, flags, deadline) end
  local digits = string.format('%d', total)
  new_flags = bor(new_flags, COUNTER)
  call('SET', key, with_body(header, length, new_flags, etag_of(fresh), digits))
  if not live or new_flags ~= flags then index(key, header, new_flags, ends) end
  if receipt then keep_receipt(receipt, ends, digits) end
  return outcome(COUNTED, ends, total)
end
