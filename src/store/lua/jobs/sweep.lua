-- Selects among entries and changes the matches in the same step, so a key that was just rewritten is safe.
--
-- ARGV[2]  expired, no_expiry or all
-- ARGV[3]  count, delete or expire
-- ARGV[4]  how many matches to name
-- ARGV[5]  the slack
-- ARGV[6]  for expire, a new deadline for each match, in six bytes
-- ARGV[7]  for expire, the ceiling that the rule gives
--
-- Returns how many keys it got through, then the matches' number, bytes and names.

--#needs lib/entry: unpack_bytes, now, ceiling_of
--#needs lib/stand_in: stands_in
--#needs lib/index: discard, move_deadline
--#needs lib/each: each_entry

local selection, effect, wanted_names, slack = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local matched, bytes, names = 0, 0, {}
local done = each_entry(function(key, raw, flags, deadline, size)
  if not raw then return end
  local match
  if flags == Flag.LEASE then match = false
  elseif selection == 'all' then match = deadline > now
  elseif selection == 'expired' then match = deadline <= now and not stands_in(raw, flags, deadline)
  else match = deadline == Deadline.NEVER end
  if match then
    matched, bytes = matched + 1, bytes + size
    if matched <= wanted_names then names[matched] = key end
  end
  -- Deleting all also ends leases and stand-ins, so that a refill under way cannot bring back what was deleted.
  if effect == 'delete' and (match or selection == 'all') then
    discard(key, raw, flags, deadline)
  elseif effect == 'expire' and match then
    local ceiling = math.min(ceiling_of(raw), tonumber(ARGV[7]))
    local wanted = math.max(now, (unpack_bytes('<I6', ARGV[6], matched * 6 - 5)))
    move_deadline(key, raw, flags, deadline, math.min(wanted, ceiling), ceiling, slack)
  end
end, 'glance')
return {done, {matched, bytes, names}}
