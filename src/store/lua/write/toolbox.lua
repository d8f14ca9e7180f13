-- The helpers that plain puts and increments do without.
-- Redis builds a script's functions anew on every call, which for all of these costs as much as five writes.
-- So they are built only when an operation first calls toolbox().

-- The increment and the index share what they know of closed periods, so that file stays outside the block.
--#needs lib/period:

-- Nil until then. While it is nil, this call has added nothing to the indexes.
local built_toolbox

local function toolbox()
  if built_toolbox then return built_toolbox end
  --#include lib/header lib/index lib/cutoffs lib/note write/condition write/mark write/wrong_clock write/overtaken
  built_toolbox = {
    parse = parse, build = build, replace_header = replace_header, conditions_hold = conditions_hold, index = index,
    retire = retire, set_lifetime = set_lifetime, move_deadline = move_deadline, finish = finish,
    has_lease = has_lease, cutoff_count = cutoff_count, cut_off_since_read = cut_off_since_read,
    members_ended_since = members_ended_since, marked = marked, note_of = note_of,
    is_from_wrong_clock = is_from_wrong_clock, closing_holds = closing_holds,
  }
  return built_toolbox
end
