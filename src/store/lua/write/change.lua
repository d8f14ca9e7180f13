-- Deletes an entry, moves its deadline, or reads it in order with writes.

--#needs lib/entry: call, copied, head, is_live, ceiling_of
--#needs write/outcome: outcome, outcome_with
--#needs write/toolbox: toolbox

local function delete(key, _, if_match, if_none_match)
  local raw, flags, deadline = head(key)
  if not toolbox().conditions_hold(if_match, if_none_match, is_live(flags, deadline), raw) then
    return outcome(Status.CONDITION_FAILED)
  end
  if raw then
    toolbox().retire(key, raw, flags, deadline)
    call('UNLINK', key)
  end
  return toolbox().marked(outcome(Status.DONE), flags, deadline)
end

local function inspect(key)
  local raw, flags, deadline, _, length = head(key)
  if not is_live(flags, deadline) then return outcome(Status.MISSING) end
  return outcome_with(Status.FOUND, raw:sub(1, length))
end

local function set_deadline(key, _, wanted, slack, wanted_ceiling)
  local raw, flags, deadline = head(key)
  if not is_live(flags, deadline) then return outcome(Status.MISSING) end
  local ceiling = math.min(ceiling_of(raw), tonumber(wanted_ceiling))
  toolbox().move_deadline(key, raw, flags, deadline, math.min(tonumber(wanted), ceiling), ceiling, slack)
  return toolbox().marked(inspect(key), flags, deadline)
end

local function get(key, _, room, most)
  local _, flags, deadline, size, length = head(key)
  if not is_live(flags, deadline) then return outcome(Status.MISSING) end
  if size > tonumber(room) then return outcome(Status.NO_ROOM) end
  if length + size > tonumber(most) then return outcome(Status.TOO_LARGE, 0, length + size), 'stop' end
  copied = copied + size
  return outcome_with(Status.FOUND, call('GET', key))
end
