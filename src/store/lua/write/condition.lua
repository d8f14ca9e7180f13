-- If-Match and If-None-Match.

--#needs lib/entry: etag_of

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
