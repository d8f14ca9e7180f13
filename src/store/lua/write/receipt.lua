-- Keeps the result of an increment or a charge for its idempotency key.
--
-- A receipt is stored like an entry. Its ceiling is the counter's deadline, its ETag the fingerprint of the call, and
-- its body the result.

--#needs lib/entry: call, pack, unpack_bytes, now
--#needs write/outcome: outcome
--#needs write/toolbox: toolbox

local RECEIPT_LIFETIME = 600000
-- Older versions kept receipts only of increments, and with no fingerprint.
local NO_FINGERPRINT = '\0\0\0\0\0\0\0\0'

local function keep_receipt(receipt, fingerprint, deadline, result)
  local until_time = now + RECEIPT_LIFETIME
  local header = pack(Layout.ALL, Header.VERSION, Flag.RECEIPT, Header.FIXED_BYTES, #result, until_time, deadline,
    fingerprint, 0, 0, 0)
  call('SET', receipt, header .. result)
  toolbox().index(receipt, header, Flag.RECEIPT, until_time)
end

-- The outcome of a call that repeats an idempotency key, or nothing if the key is new.
local function replay(receipt, fingerprint, is_increment)
  local raw = call('GET', receipt)
  if not raw then return end
  local until_time, deadline, first = unpack_bytes(Layout.DEADLINE.CEILING.ETAG, raw)
  if until_time <= now then return end
  if first ~= fingerprint and not (is_increment and first == NO_FINGERPRINT) then return outcome(Status.MISMATCH) end
  local result = raw:sub(Header.FIXED_BYTES + 1)
  if is_increment then return outcome(Status.REPLAYED, deadline, tonumber(result)) end
  return outcome(Status.REPLAYED, deadline, #result) .. result
end
