-- A wrk script that sends prepared HTTP requests in a cycle and prints its result as one JSON line.
--
-- Arguments: the file of requests (each is its length, a newline and its bytes), the mean pause between
-- a connection's requests in milliseconds, text that no answer may hold, the first serial number, and
-- "cycle", or "once" to send each request once and then print "answered".
-- luacheck: std luajit, globals setup init request delay response done failed created

-- Replaced by a number of the same width that is never used twice.
local SERIAL = string.rep("#", 16)
local FOREVER_MS = 3600 * 1000

local requests, has_serial, position, serial = {}, {}, 0, 0
local threads = {}

local function next_serial()
  serial = serial + 1
  return string.format("%016.0f", serial)
end

local function say(line)
  print(line)
  io.stdout:flush()
end

-- wrk cannot stop at a count, but it asks before each request how long to pause.
local function stop_after(count)
  local unsent, unanswered = count, count
  delay = function()
    unsent = unsent - 1
    return unsent >= 0 and 0 or FOREVER_MS
  end
  response = function()
    unanswered = unanswered - 1
    if unanswered == 0 then say("answered") end
  end
end

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local path, pause_ms, failure = args[1], tonumber(args[2]), args[3]
  serial = tonumber(args[4])
  failed, created = 0, 0

  local file = assert(io.open(path, "rb"))
  for length in file:lines() do
    local bytes = file:read(tonumber(length))
    table.insert(requests, bytes)
    table.insert(has_serial, bytes:find(SERIAL, 1, true) ~= nil)
  end
  file:close()

  -- wrk does extra work for each hook that exists, so only those in use are defined.
  if pause_ms > 0 then
    -- Equal pauses would keep all the connections in step.
    delay = function() return math.random(0, 2 * pause_ms) end
  end
  if failure ~= "" then
    response = function(status, _, body)
      if status == 201 then created = created + 1 end
      if body:find(failure, 1, true) then failed = failed + 1 end
    end
  end
  if args[5] == "once" then stop_after(#requests) end

  say("ready")
end

function request()
  position = position % #requests + 1
  if has_serial[position] then
    return (requests[position]:gsub(SERIAL, next_serial))
  end
  return requests[position]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests":%d,"us":%d,"p50_us":%d,"p99_us":%d,"created":%d,'
      .. '"errors":{"error statuses":%d,"socket errors":%d,"timeouts":%d,"failed operations":%d}}',
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), threads[1]:get("created"),
    errors.status, errors.connect + errors.read + errors.write, errors.timeout, threads[1]:get("failed")
  ))
end
