-- Applies all that one lane has for one partition, in order.
--
-- KEYS[6..]  each operation's entry, then any second key of its own
-- ARGV[2]    a count, then that many groups, each with the rule that the operations assumed
-- then       each operation: three bytes (its letter, its numbers of keys and arguments), then its arguments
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

local OPERATIONS = {
  P = put, D = delete, T = set_deadline, G = get, H = inspect, I = increment, L = take_lease, R = release_lease,
}
local outcomes, count, next_key = {}, 0, FIRST_KEY
while arguments[next_argument] do
  local letter, key_count, argument_count = unpack_bytes('c1BB', arguments[next_argument])
  local ok, result = pcall(OPERATIONS[letter], keys[next_key], key_count == 2 and keys[next_key + 1],
    unpack(arguments, next_argument + 1, next_argument + argument_count))
  count = count + 1
  outcomes[count] = ok and result or outcome_with(FAILED, type(result) == 'table' and result.err or result)
  if (letter == 'I' and outcomes[count]:byte() == AGAIN) or spent() then break end
  next_key, next_argument = next_key + key_count, next_argument + 1 + argument_count
end
finish()
return table.concat(outcomes)
