-- What a write can require of the key: If-Match, If-None-Match and a lease.

--#needs lib/entry: now, etag_of
--#needs lib/stand_in: stand_in

-- A condition is '' for none, '*', or '=' followed by ETags of eight bytes each.
local function matches(condition, raw)
  local etag = etag_of(raw)
  for first = 2, #condition, 8 do
    if condition:sub(first, first + 7) == etag then return true end
  end
  return condition == '*'
end

local function conditions_hold(if_match, if_none_match, live, raw)
  if if_match ~= '' and not (live and matches(if_match, raw)) then return false end
  return if_none_match == '' or not (live and matches(if_none_match, raw))
end

-- Whether the key has been neither written nor deleted since a lease of this generation was given.
local function has_lease(generation, raw, flags, deadline)
  if not raw or etag_of(raw) ~= generation then return false end
  local _, _, leased_until = stand_in(raw, flags)
  return (leased_until or flags == Flag.LEASE and deadline or 0) > now
end
