-- Drops group index rows whose entries have ended or were evicted.
--
-- ARGV[2..]  each key's row, in the index's order
--
-- Returns how many of the rows were dead.

--#needs lib/entry: call, unpack_bytes, band, FIRST_KEY, now, PINNED, head
--#needs lib/stand_in: kept_until, stands_in
--#needs lib/index: member_rows, discard, finish

local dead = 0
local function drop(row)
  dead, member_rows[#member_rows + 1] = dead + 1, row
end

for position = FIRST_KEY, #KEYS do
  local key, row = KEYS[position], ARGV[position - FIRST_KEY + 2]
  local ends = unpack_bytes('<I6', row, #row - 5)
  -- EXISTS, unlike a read, does not make a live entry look recently used.
  if ends <= now or call('EXISTS', key) == 0 then
    local raw, flags, deadline = head(key)
    -- An entry with an event to record is left to the deadline index.
    if raw and deadline <= now and band(flags, PINNED) == 0 and not stands_in(raw, flags, deadline) then
      discard(key, raw, flags, deadline)
    end
    drop(row)
  elseif key == KEYS[position - 1] or key == KEYS[position + 1] then
    -- Of the rows of an entry that was evicted and refilled, only the one with its deadline is true.
    local raw, flags, deadline = head(key)
    if kept_until(raw, flags, deadline) ~= ends then drop(row) end
  end
end
finish()
return dead
