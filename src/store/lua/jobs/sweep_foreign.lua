-- Does what sweep.lua does, with the same arguments, to keys of any type that other programs wrote.
-- A look at an expired key is enough to make Redis reclaim it, and never shows that it was there.
--
-- Returns the matches' number, bytes and names.

local now, selection, effect, wanted_names = tonumber(ARGV[1]), ARGV[2], ARGV[3], tonumber(ARGV[4])
local matched, bytes, names, doomed = 0, 0, {}, {}

-- Some services lack MEMORY USAGE, and their matches count no bytes.
local can_measure = true
local function size_of(key)
  local size = can_measure and redis.pcall('MEMORY', 'USAGE', key)
  can_measure = can_measure and type(size) ~= 'table'
  return can_measure and size or 0
end

for position, key in ipairs(KEYS) do
  local ttl = redis.call('PTTL', key)
  if (selection == 'all' and ttl ~= -2) or (selection == 'no_expiry' and ttl == -1) then
    matched, bytes = matched + 1, bytes + size_of(key)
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
return {matched, bytes, names}
