-- The start of every script that works on a chunk of entries.

--#needs lib/entry: FIRST_KEY, copied, MAX_COPIED, head
--#needs lib/index: finish

-- Calls visit(key, raw, flags, deadline, size, length) for each key, until the script has spent its share of
-- time. Returns how many keys it got through.
local function each_entry(visit, glance)
  local keys, done = KEYS, 0
  -- Events already recorded must be followed by their deletes, even when a later key cannot be read.
  local ok, failure = pcall(function()
    for position = FIRST_KEY, #keys do
      local key = keys[position]
      visit(key, head(key, glance))
      done = done + 1
      if copied > MAX_COPIED then break end
    end
  end)
  finish()
  if not ok then error(failure) end
  return done
end
