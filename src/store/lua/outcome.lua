-- How an operation answers: a status, a deadline and a number. decode.rs reads them.

local DONE, MISSING, CONDITION_FAILED, LEASE_LOST, PASSED, COUNTED, REPLAYED = 0, 1, 2, 3, 4, 5, 6
local LIMIT_REACHED, NOT_A_COUNTER, OVERFLOW, PRESENT, LEASE_HELD, NO_ROOM, BYTES = 7, 8, 9, 10, 11, 12, 13
local FAILED, AGAIN = 14, 15

local function outcome(status, deadline, number)
  return pack('<BI6i8', status, deadline or 0, number or 0)
end

local function outcome_with(status, bytes)
  return outcome(status, 0, #bytes) .. bytes
end
