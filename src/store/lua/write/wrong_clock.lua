-- Tells a stored time that a wrong clock left from one that only looks so, because this call was slow to arrive.

--#needs lib/entry: call, STATE, now
--#needs lib/period: closed_until, closed_before

-- Whether a time that a replica's clock once showed came from a clock that has since been set back.
--
-- No serving replica is further ahead than Span.LEAD, but `now` may be old. So the first answer is to end the
-- operation, which must have changed nothing yet. The replica reads its clock again, and sends the operation once
-- more; if the time is still too far ahead, with ARGV[2] set.
local function is_from_wrong_clock(time)
  if time <= now + Span.LEAD then return false end
  if ARGV[2] == '' then error({ahead = time}) end
  return true
end

-- Whether the mark of closed periods holds. One from a wrong clock is removed.
local function closing_holds()
  if not is_from_wrong_clock(closed_until()) then return true end
  call('HDEL', STATE, 'closed')
  closed_before = 0
  return false
end
