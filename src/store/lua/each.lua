-- The start of every script that works on a slice of entries.

--#include entry
--#include period
--#include header
--#include log
--#include index

-- Calls visit(key, raw, flags, deadline, size, length, number) for each key, until the script has spent its share of
-- time. Returns how many keys it got through.
local function each_entry(visit)
  local keys, done = KEYS, 0
  -- Events already recorded must be followed by their deletes, even when a later key cannot be read.
  local ok, failure = pcall(function()
    for position = FIRST_KEY, #keys do
      local raw, flags, deadline, size, length = head(keys[position])
      done = done + 1
      visit(keys[position], raw, flags, deadline, size, length, done)
      if copied > MAX_COPIED then break end
    end
  end)
  finish()
  if not ok then error(failure) end
  return done
end
