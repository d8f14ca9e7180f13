-- How an operation answers: a status, a deadline and a number. encode.rs reads them.

local DONE, MISSING, CONDITION_FAILED, LEASE_LOST, FULL, PASSED, COUNTED, REPLAYED = 0, 1, 2, 3, 4, 5, 6, 7
local LIMIT_REACHED, NOT_A_COUNTER, OVERFLOW, PRESENT, LEASE_HELD, NO_ROOM, BYTES = 8, 9, 10, 11, 12, 13, 14
local FAILED, AGAIN = 15, 16

local function outcome(status, deadline, number)
  return pack('<BI6i8', status, deadline or 0, number or 0)
end

local function outcome_with(status, bytes)
  return outcome(status, 0, #bytes) .. bytes
end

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
