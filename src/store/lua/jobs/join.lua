-- Makes live entries members of a group.
--
-- ARGV[2..5]  the group, the rule that the caller assumed, the ceiling that it gives, and the slack
--
-- Returns how many keys it got through, then how many are members now and how many have no room for another group.
-- It gets through none if the rule is out of date.

--#needs lib/entry: call, bor, RULES, is_live, ceiling_of
--#needs lib/header: in_group, parse, build, replace_header
--#needs lib/index: index, move_deadline
--#needs lib/each: each_entry

local group, assumed, limit, slack = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
if (call('HGET', RULES, group) or '') ~= assumed then return {0, {0, 0}} end

local MAX_GROUPS_LENGTH = 8192
local added, crowded = 0, 0
local done = each_entry(function(key, raw, flags, deadline, _, length)
  if not is_live(flags, deadline) then return end
  if not in_group(raw, group) then
    local header = parse(raw)
    if #header.groups + #group > MAX_GROUPS_LENGTH then
      crowded = crowded + 1
      return
    end
    flags = bor(flags, Flag.GROUPED)
    header.flags, header.groups = flags, header.groups == '' and group or header.groups .. ',' .. group
    raw = build(header)
    replace_header(key, length, raw)
    index(key, raw, flags, deadline)
  end
  if limit < ceiling_of(raw) then move_deadline(key, raw, flags, deadline, math.min(deadline, limit), limit, slack) end
  added = added + 1
end)
return {done, {added, crowded}}
