-- Remembers which counters' periods are closed. index.lua moves the mark.

--#needs lib/entry: call, STATE, now

-- The mark is forgotten after this, so that one replica with a wild clock does no lasting harm.
local CLOSED_SECONDS = 60
local closed_before

-- The latest deadline at which any replica closed a counter.
local function closed_until()
  if not closed_before then
    closed_before = tonumber(call('HGET', STATE, 'closed')) or 0
    if closed_before > now and call('TIME')[1] - call('HGET', STATE, 'closed_at') > CLOSED_SECONDS then
      closed_before = 0
    end
  end
  return closed_before
end
