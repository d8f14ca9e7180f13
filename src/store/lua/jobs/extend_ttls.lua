-- Adds to the Redis TTLs of entries, after the test clock has moved back.
--
-- ARGV[2]  the milliseconds to add
--
-- Returns how many keys it got through, and how many of them had a TTL.

--#needs lib/entry: call, FIRST_KEY

local extended = 0
for position = FIRST_KEY, #KEYS do
  local left = call('PTTL', KEYS[position])
  if left >= 0 then
    extended = extended + call('PEXPIRE', KEYS[position], string.format('%d', left + ARGV[2]))
  end
end
return {#KEYS - FIRST_KEY + 1, extended}
