-- Lowers the ceiling of a group's members. A ceiling that is not in the future ends them at once.
--
-- ARGV[2..4]  the group, the ceiling and the slack
--
-- Returns how many keys it got through, and how many of them were live members.

--#needs lib/entry: now, is_live, ceiling_of
--#needs lib/header: in_group
--#needs lib/stand_in: stands_in
--#needs lib/index: discard, move_deadline
--#needs lib/each: each_entry

local group, limit, slack = ARGV[2], tonumber(ARGV[3]), ARGV[4]
local members = 0
local done = each_entry(function(key, raw, flags, deadline)
  -- The index can name an entry that has left the group since, so the entry itself decides.
  local live = is_live(flags, deadline)
  if not (raw and (live or stands_in(raw, flags, deadline)) and in_group(raw, group)) then return end
  if live then members = members + 1 end
  if limit <= now then
    discard(key, raw, flags, deadline, true)
  elseif limit < ceiling_of(raw) then
    move_deadline(key, raw, flags, deadline, math.min(deadline, limit), limit, slack)
  end
end)
return {done, members}
