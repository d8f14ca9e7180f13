-- Applies one round's operations on one partition, in order.
--
-- KEYS[6..]  each operation's entry, then any second key of its own
-- ARGV[2]    for wrong_clock.lua
-- ARGV[3]    a count, then that many groups, each with the rule that the operations assumed
-- then       each operation's arguments
-- last       three bytes for each operation: its Op, and its numbers of keys and arguments
--
-- Returns the outcomes joined together. If it stopped early, the rest are not applied.
-- If an assumed rule is out of date, applies nothing and returns the groups' rules.

--#needs lib/entry: call, unpack_bytes, RULES, FIRST_KEY, copied, MAX_COPIED
--#needs write/outcome: outcome, outcome_with
--#needs write/toolbox: built_toolbox

local keys, arguments = KEYS, ARGV
local next_argument = 4 + 2 * arguments[3]
if next_argument > 4 then
  local actual, stale = {}, false
  for position = 4, next_argument - 1, 2 do
    actual[#actual + 1] = call('HGET', RULES, arguments[position]) or ''
    stale = stale or actual[#actual] ~= arguments[position + 1]
  end
  if stale then return actual end
end

-- Like the toolbox, an operation's functions are built only when a round has such an operation.
local operations = {}
local function build_operation(op)
  if op == Op.PUT then
    --#include write/put
    operations[Op.PUT] = put
  elseif op == Op.INCREMENT then
    --#include write/increment
    operations[Op.INCREMENT] = increment
  elseif op == Op.CHARGE then
    --#include write/charge
    operations[Op.CHARGE] = charge
  elseif op == Op.TAKE_LEASE or op == Op.RELEASE_LEASE then
    --#include write/lease
    operations[Op.TAKE_LEASE], operations[Op.RELEASE_LEASE] = take_lease, release_lease
  else
    --#include write/change
    operations[Op.DELETE], operations[Op.SET_DEADLINE] = delete, set_deadline
    operations[Op.GET], operations[Op.INSPECT] = get, inspect
  end
  return operations[op]
end

local pcall, unpack = pcall, unpack
local outcomes, count, next_key = {}, 0, FIRST_KEY
local shapes = arguments[#arguments]
for position = 1, #shapes, 3 do
  local op, key_count, argument_count = unpack_bytes('BBB', shapes, position)
  local operation = operations[op] or build_operation(op)
  local ok, result, stop = pcall(operation, keys[next_key], key_count == 2 and keys[next_key + 1],
    unpack(arguments, next_argument, next_argument + argument_count - 1))
  if not ok and result.ahead then
    result, stop = outcome(Status.AHEAD, result.ahead), true
  elseif not ok then
    result = outcome_with(Status.FAILED, result.err or result)
  end
  count = count + 1
  outcomes[count] = result
  if stop or copied > MAX_COPIED then break end
  next_key, next_argument = next_key + key_count, next_argument + argument_count
end
if built_toolbox then built_toolbox.finish() end
return table.concat(outcomes)
