-- Changes fields of hashes, all or none, if each still holds what the caller last saw.
--
-- KEYS  a hash for each change
-- ARGV  for each, the field, the expected text ('' for absent, '*' for any) and the new text ('' deletes)
--
-- Returns 1 if it made the changes.

for position, hash in ipairs(KEYS) do
  local expected = ARGV[position * 3 - 1]
  if expected ~= '*' and (redis.call('HGET', hash, ARGV[position * 3 - 2]) or '') ~= expected then return 0 end
end
for position, hash in ipairs(KEYS) do
  local field, text = ARGV[position * 3 - 2], ARGV[position * 3]
  if text == '' then redis.call('HDEL', hash, field) else redis.call('HSET', hash, field, text) end
end
return 1
