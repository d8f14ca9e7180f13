-- Reads the header of a stored entry, whose layout is in format/protocol.rs.
--
-- KEYS[1..5]  the partition's state, deadline index, group index, outbox and group rules
-- ARGV[1]     the service's clock, in Unix milliseconds

local call, pack, unpack_bytes, band, bor = redis.call, struct.pack, struct.unpack, bit.band, bit.bor
local STATE, DUE, MEMBERS, OUTBOX, RULES, FIRST_KEY = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], 6
local now = tonumber(ARGV[1])

-- Entries with one of these flags have no Redis TTL, so that Redis cannot evict them.
local PINNED = Flag.NOTIFY + Flag.COUNTER + Flag.RECEIPT
local MAX_COUNTER_LENGTH = 32

-- Bytes of bodies that went through Lua. A script stops early once this is high.
local copied, MAX_COPIED = 0, Count.MAX_COPIED

-- Returns the entry's first bytes (its header, and its body if that could be a counter), then its flags, deadline,
-- body length and header length. Returns nothing if there is no such key.
-- With `glance`, an entry that has no flags is read only as far as its ETag, which is cheaper.
local function head(key, glance)
  local raw = call('GETRANGE', key, '0', glance and Offset.ETAG or '127')
  if raw == '' then return end
  local version, flags, length, size, deadline = unpack_bytes(Layout.VERSION.FLAGS.LENGTH.SIZE.DEADLINE, raw)
  if version ~= Header.VERSION then error({err = 'NEWERFORMAT entry'}) end
  if glance and flags ~= 0 then return head(key) end
  if length + size > 128 and (length > 128 or size <= MAX_COUNTER_LENGTH) and #raw == 128 then
    raw = call('GETRANGE', key, '0', length + MAX_COUNTER_LENGTH)
  end
  return raw, flags, deadline, size, length
end

local function is_live(flags, deadline)
  return flags and deadline > now and flags ~= Flag.LEASE
end

local function ceiling_of(raw)
  return (unpack_bytes(Layout.CEILING, raw))
end

local function etag_of(raw)
  return raw:sub(First.ETAG, Last.ETAG)
end

local WITH_BODY = Layout.VERSION.FLAGS.LENGTH.SIZE .. 'c0c8c0c0'

-- The same header before a new body. The ETag is the first eight bytes of `etag`.
local function with_body(raw, length, flags, etag, body)
  local times, rest = raw:sub(First.DEADLINE, Last.CEILING), raw:sub(First.GROUPS_LENGTH, length)
  return pack(WITH_BODY, Header.VERSION, flags, length, #body, times, etag, rest, body)
end
