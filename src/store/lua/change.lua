-- Deletes an entry, moves its deadline, or reads it in order with writes.

local function delete(key, _, if_match, if_none_match)
  local raw, flags, deadline = head(key)
  if not toolbox().conditions_hold(if_match, if_none_match, is_live(flags, deadline), raw) then
    return outcome(CONDITION_FAILED)
  end
  if raw then
    toolbox().retire(key, raw, flags, deadline)
    call('UNLINK', key)
  end
  return outcome(DONE)
end

local function inspect(key)
  local raw, flags, deadline, _, length = head(key)
  if not is_live(flags, deadline) then return outcome(MISSING) end
  return outcome_with(BYTES, raw:sub(1, length))
end

local function set_deadline(key, _, wanted, slack)
  local raw, flags, deadline = head(key)
  if not is_live(flags, deadline) then return outcome(MISSING) end
  local ceiling = ceiling_of(raw)
  toolbox().move_deadline(key, raw, flags, deadline, math.min(tonumber(wanted), ceiling), ceiling, slack)
  return inspect(key)
end

local function get(key, _, room)
  local _, flags, deadline, size = head(key)
  if not is_live(flags, deadline) then return outcome(MISSING) end
  if size > tonumber(room) then return outcome(NO_ROOM) end
  copied = copied + size
  return outcome_with(BYTES, call('GET', key))
end
