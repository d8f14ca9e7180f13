-- Remembers which counters' periods are closed. index.lua moves the mark.

--#needs lib/entry: call, STATE, now

local closed_before

-- The latest deadline at which any replica closed a counter.
local function closed_until()
  if not closed_before then
    closed_before = tonumber(call('HGET', STATE, 'closed')) or 0
    -- No serving replica is this far ahead, so the mark is from a clock that has since been set back.
    if closed_before > now + Span.LEAD then
      call('HDEL', STATE, 'closed')
      closed_before = 0
    end
  end
  return closed_before
end
