-- The stored form of an entry; header.rs states the same layout for Rust. script.rs puts this file first.
--
-- KEYS[1..5]  the partition's state, deadline index, group index, outbox and group rules
-- ARGV[1]     the service's clock, in Unix milliseconds

local call, pack, unpack_bytes, band, bor = redis.call, struct.pack, struct.unpack, bit.band, bit.bor
local STATE, DUE, MEMBERS, OUTBOX, RULES, FIRST_KEY = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], 6
local now = tonumber(ARGV[1])

local VERSION, NEVER = 1, 2 ^ 48 - 1
local NOTIFY, COUNTER, GROUPED, LEASE, RECEIPT = 1, 2, 4, 8, 16
-- These have no Redis TTL, so that Redis cannot evict them.
local PINNED = NOTIFY + COUNTER + RECEIPT
-- version, flags, header length, body length, deadline, ceiling, ETag; lengths of groups, zone and content type
local FIXED, FIXED_LENGTH = '<BBI2I4I6I6c8I2BB', 32
local DEADLINE_OFFSET, MAX_COUNTER_LENGTH = '8', 32

-- Bytes of bodies that went through Lua, at about 1 µs a KB. A script stops early once this is high.
local copied, MAX_COPIED = 0, 1048576

-- Returns the entry's first bytes (its header, and its body if that could be a counter), then its flags, deadline,
-- body length and header length. Returns nothing if there is no such key.
-- A glance at an entry with no flags stops after the ceiling, which is all that there is to know about it.
local function head(key, glance)
  local raw = call('GETRANGE', key, '0', glance and '19' or '127')
  if raw == '' then return end
  local version, flags, length, size, deadline = unpack_bytes('<BBI2I4I6', raw)
  if version ~= VERSION then error({err = 'NEWERFORMAT entry'}) end
  if glance and flags ~= 0 then return head(key) end
  if length + MAX_COUNTER_LENGTH > 128 and #raw == 128 then
    raw = call('GETRANGE', key, '0', length + MAX_COUNTER_LENGTH)
  end
  return raw, flags, deadline, size, length
end

local function is_live(flags, deadline)
  return flags and deadline > now and flags ~= LEASE
end

local function ceiling_of(raw)
  return (unpack_bytes('<I6', raw, 15))
end

local function etag_of(raw)
  return raw:sub(21, 28)
end

-- The same header before a new body. The ETag is the first eight bytes of `etag`.
local function with_body(raw, length, flags, etag, body)
  return pack('<BBI2I4c12c8c0c0', VERSION, flags, length, #body, raw:sub(9, 20), etag, raw:sub(29, length), body)
end
