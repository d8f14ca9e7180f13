-- Applies all that one lane has for one partition, in order.
--
-- KEYS[6..]  each operation's entry, then any second key of its own
-- ARGV[2]    a count, then that many groups, each with the rule that the operations assumed
-- then       each operation's arguments
-- last       three bytes for each operation: its letter, and its numbers of keys and arguments
--
-- Returns the outcomes joined together. If it stopped early, the rest are not applied.
-- If an assumed rule is out of date, applies nothing and returns the groups' rules.

local keys, arguments = KEYS, ARGV
local next_argument = 3 + 2 * arguments[2]
if next_argument > 3 then
  local actual, stale = {}, false
  for position = 3, next_argument - 1, 2 do
    actual[#actual + 1] = call('HGET', RULES, arguments[position]) or ''
    stale = stale or actual[#actual] ~= arguments[position + 1]
  end
  if stale then return actual end
end

-- Redis builds a script's functions anew on every call, which for all of them costs as much as five writes.
-- So each part is built only when an operation needs it.
local opened
local function toolbox() -- luacheck: ignore 211 (the included operations call it)
  if opened then return opened end
  --#include header
  --#include condition
  --#include log
  --#include index
  opened = {
    parse = parse, build = build, replace_header = replace_header, conditions_hold = conditions_hold, index = index,
    retire = retire, set_lifetime = set_lifetime, move_deadline = move_deadline, finish = finish,
  }
  return opened
end

local operations = {}
local function build_operation(letter)
  if letter == 'P' then
    --#include put
    operations.P = put
  elseif letter == 'I' then
    --#include increment
    operations.I = increment
  elseif letter == 'L' or letter == 'R' then
    --#include lease
    operations.L, operations.R = take_lease, release_lease
  else
    --#include change
    operations.D, operations.T, operations.G, operations.H = delete, set_deadline, get, inspect
  end
  return operations[letter]
end

local pcall, unpack = pcall, unpack
local outcomes, count, next_key = {}, 0, FIRST_KEY
local shapes = arguments[#arguments]
for position = 1, #shapes, 3 do
  local letter, key_count, argument_count = unpack_bytes('c1BB', shapes, position)
  local operation = operations[letter] or build_operation(letter)
  local ok, result, stop = pcall(operation, keys[next_key], key_count == 2 and keys[next_key + 1],
    unpack(arguments, next_argument, next_argument + argument_count - 1))
  count = count + 1
  outcomes[count] = ok and result or outcome_with(FAILED, type(result) == 'table' and result.err or result)
  if stop or copied > MAX_COPIED then break end
  next_key, next_argument = next_key + key_count, next_argument + argument_count
end
if opened then opened.finish() end
return table.concat(outcomes)
