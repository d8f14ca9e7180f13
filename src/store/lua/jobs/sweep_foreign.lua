-- Does what sweep.lua does, with the same arguments and result, to keys of any type that other programs wrote.
-- A look at an expired key is enough to make Redis reclaim it, and never shows that it was there.

local now, selection, effect, wanted_names = tonumber(ARGV[1]), ARGV[2], ARGV[3], tonumber(ARGV[4])
local matched, bytes, names, doomed = 0, 0, {}, {}
for position, key in ipairs(KEYS) do
  local match = selection == 'all' or (redis.call('PTTL', key) == -1 and selection == 'no_expiry')
  -- MEMORY USAGE counts a key that has expired, and PTTL or EXISTS reclaims it first.
  local size = match and (selection ~= 'all' or redis.call('EXISTS', key) == 1) and redis.call('MEMORY', 'USAGE', key)
  if size then
    matched, bytes = matched + 1, bytes + size
    if matched <= wanted_names then names[matched] = key end
    if effect == 'delete' then
      doomed[matched] = key
    elseif effect == 'expire' then
      local deadline = struct.unpack('<I6', ARGV[6], position * 6 - 5)
      if deadline == Deadline.NEVER then
        redis.call('PERSIST', key)
      else
        redis.call('PEXPIRE', key, string.format('%d', deadline - now))
      end
    end
  end
end
if doomed[1] then redis.call('UNLINK', unpack(doomed)) end
return {#KEYS, {matched, bytes, names}}
