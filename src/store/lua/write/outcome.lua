-- How an operation answers: a status, a deadline and a number. decode.rs reads them.

--#needs lib/entry: pack

local function outcome(status, deadline, number)
  return pack('<BI6i8', status, deadline or 0, number or 0)
end

local function outcome_with(status, bytes)
  return outcome(status, 0, #bytes) .. bytes
end
