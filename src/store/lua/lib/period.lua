-- Remembers which counters' periods are closed. index.lua moves the mark.

--#needs lib/entry: call, STATE

local closed_before

-- The latest deadline at which any replica closed a counter.
local function closed_until()
  closed_before = closed_before or tonumber(call('HGET', STATE, 'closed')) or 0
  return closed_before
end
