-- Reads events up to a limit in bytes. XRANGE can only count them, and one event may be 500 times the size of another.
--
-- KEYS[1]     the outbox
-- ARGV[1]     the id to read after
-- ARGV[2..4]  the most events, the most bytes, and the size of the largest possible event
--
-- Returns ids and events, in order.

local after, most, room, largest = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local page = {}
repeat
  local count = math.min(most - #page / 2, math.floor(room / largest))
  if count < 1 then break end
  local rows = redis.call('XRANGE', KEYS[1], '(' .. after, '+', 'COUNT', count)
  for _, row in ipairs(rows) do
    local event = row[2][2]
    after, room = row[1], room - #row[1] - #event
    page[#page + 1] = after
    page[#page + 1] = event
  end
until #rows < count
return page
