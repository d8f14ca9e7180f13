-- Drops group index rows whose entries have ended or were evicted.
--
-- ARGV[2..]  each key's row

for position = FIRST_KEY, #KEYS do
  local key, row = KEYS[position], ARGV[position - FIRST_KEY + 2]
  -- EXISTS, unlike a read, does not make a live entry look recently used.
  if unpack_bytes('<I6', row, #row - 5) <= now or call('EXISTS', key) == 0 then
    local raw, flags, deadline = head(key)
    -- An entry with an event to record is left to the deadline index.
    if raw and deadline <= now and band(flags, PINNED) == 0 then discard(key, raw, flags, deadline) end
    member_rows[#member_rows + 1] = row
  end
end
finish()
