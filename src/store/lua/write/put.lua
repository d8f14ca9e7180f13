-- Stores a value.
--
-- stage     for a large value, the key that holds it during this transaction; `value` is then at most the header
-- lifetime  Redis's TTL; '' for none. With `keep`, the slack.
-- terms     'keep' or 'new'. This and the rest are left out of a put with no condition, groups or notify.
-- lease     the generation that the caller holds, or ''
-- read      when the value was read, for overtaken.lua; '' unless the put has groups and says when

--#needs lib/entry: call, unpack_bytes, DUE, MEMBERS, head, is_live
--#needs write/outcome: outcome
--#needs write/toolbox: built_toolbox, toolbox

local STORED = outcome(Status.DONE)
local anything_indexed

local function put_keeping(key, stage, value, slack, raw)
  local tools = toolbox()
  local old, new, length = tools.parse(raw), tools.parse(value), unpack_bytes(Layout.LENGTH, value)
  -- A counter that is given a new value is still in the same window. A quota is not a quota any more.
  local start = tools.note_of(raw, unpack_bytes(Layout.LENGTH, raw), Note.START)
  if start and #new.labels == new.type_length then new.labels = new.labels .. old.labels:sub(-8) end
  old.size, old.etag, old.type_length, old.labels = new.size, new.etag, new.type_length, new.labels
  if stage then
    call('RENAME', stage, key)
    tools.replace_header(key, length, tools.build(old))
    tools.set_lifetime(key, raw, old.flags, old.deadline, slack)
  else
    call('SET', key, tools.build(old) .. value:sub(length + 1), 'KEEPTTL')
  end
  return tools.marked(outcome(Status.DONE, old.deadline), old.flags, old.deadline)
end

local function put(key, stage, value, lifetime, terms, if_match, if_none_match, lease, read)
  local raw, flags, deadline
  -- The old entry matters only if it has index rows or an event to record. While both indexes are empty, none does.
  if anything_indexed == nil then anything_indexed = call('EXISTS', DUE, MEMBERS) > 0 end
  if terms or anything_indexed or built_toolbox then raw, flags, deadline = head(key) end
  if terms then
    local live = is_live(flags, deadline)
    local refusal = (not toolbox().conditions_hold(if_match, if_none_match, live, raw) and Status.CONDITION_FAILED)
      or (lease ~= '' and not toolbox().has_lease(lease, raw, flags, deadline) and Status.LEASE_LOST)
      or (read ~= '' and toolbox().cut_off_since_read(value, read) and Status.CUT_OFF)
      or (terms == 'keep' and not live and Status.MISSING)
    if refusal then return outcome(refusal) end
    if terms == 'keep' then return put_keeping(key, stage, value, lifetime, raw) end
  end
  if raw and flags ~= 0 then toolbox().retire(key, raw, flags, deadline) end
  if stage then
    call('RENAME', stage, key)
    if lifetime ~= '' then call('PEXPIRE', key, lifetime) end
  elseif lifetime == '' then
    call('SET', key, value)
  else
    call('SET', key, value, 'PX', lifetime)
  end
  if terms then toolbox().index(key, value, unpack_bytes(Layout.FLAGS.DEADLINE, value)) end
  return STORED
end
