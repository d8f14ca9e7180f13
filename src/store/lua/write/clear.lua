-- Removes the entries that plain puts are about to replace, in the same transaction.
--
-- KEYS[6..]  the entries
--
-- Returns how many keys it got through.

--#needs lib/entry: call, DUE, MEMBERS, FIRST_KEY

-- While both indexes are empty, no entry has rows to remove or an event to record.
if call('EXISTS', DUE, MEMBERS) == 0 then
  call('UNLINK', unpack(KEYS, FIRST_KEY))
  return #KEYS - FIRST_KEY + 1
end

--#needs lib/index: discard
--#needs lib/each: each_entry

return each_entry(function(key, raw, flags, deadline)
  if raw then discard(key, raw, flags, deadline) end
end, 'glance')
