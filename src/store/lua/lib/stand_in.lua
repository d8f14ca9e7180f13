-- An entry written with `stale` stays after its deadline, as a stand-in. format/stand_in.rs describes its header.

--#needs lib/entry: call, pack, unpack_bytes, band, now, ceiling_of

local function stand_in_offset(raw)
  return Header.FIXED_BYTES + unpack_bytes(Layout.GROUPS_LENGTH, raw)
end

-- Returns the length of `stale`, then the end of the lease's hold, the end of the lease, and its holder.
-- Returns nothing for any other entry.
local function stand_in(raw, flags)
  if band(flags, Flag.STALE) ~= 0 then return unpack_bytes(Layout.STAND_IN, raw, stand_in_offset(raw) + 1) end
end

local function save_lease(key, raw, stale, held_until, leased_until, holder)
  call('SETRANGE', key, stand_in_offset(raw), pack(Layout.STAND_IN, stale, held_until, leased_until, holder))
end

-- Until when Redis must keep the entry and its group rows. It ignores the ceiling, so that only a change of deadline
-- changes the rows.
local function kept_until(raw, flags, deadline)
  return math.min(deadline + (stand_in(raw, flags) or 0), Deadline.NEVER)
end

-- Whether an entry that has ended still serves as a stand-in, or carries a lease.
local function stands_in(raw, flags, deadline)
  local stale, _, leased_until = stand_in(raw, flags)
  return stale ~= nil and deadline <= now and (math.min(deadline + stale, ceiling_of(raw)) > now or leased_until > now)
end
