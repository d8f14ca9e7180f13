-- Remembers which counters' periods are closed. index.lua moves the mark.

--#needs lib/entry: call, STATE, now

-- No serving replica is further ahead than this, so a later mark is from a clock that has since been set back.
-- It equals MAX_LEAD in clock/mod.rs.
local MAX_LEAD = 7000
local closed_before

-- The latest deadline at which any replica closed a counter.
local function closed_until()
  if not closed_before then
    closed_before = tonumber(call('HGET', STATE, 'closed')) or 0
    if closed_before > now + MAX_LEAD then
      call('HDEL', STATE, 'closed')
      closed_before = 0
    end
  end
  return closed_before
end
