-- Stores a value.
--
-- stage     for a large value, the key that already holds it; `value` is then only the header
-- lifetime  Redis's TTL, or '' for none. With `keep`, the slack.
-- terms     'keep' or 'new'. This and the rest are left out of a put that depends on nothing.
-- lease     the generation that the caller holds, or ''

local STORED = outcome(DONE)

local function put_refusal(terms, if_match, if_none_match, lease, raw, flags, deadline)
  local live = is_live(flags, deadline)
  if not conditions_hold(if_match, if_none_match, live, raw) then return CONDITION_FAILED end
  if lease ~= '' and not (flags == LEASE and deadline > now and etag_of(raw) == lease) then return LEASE_LOST end
  if terms == 'keep' and not live then return MISSING end
end

local function put_keeping(key, stage, value, slack, raw)
  local old, new, length = parse(raw), parse(value), unpack_bytes('<xxI2', value)
  old.size, old.etag, old.type_length, old.labels = new.size, new.etag, new.type_length, new.labels
  if stage then
    call('RENAME', stage, key)
    replace_header(key, length, build(old))
    set_lifetime(key, old.flags, old.deadline, slack)
  else
    call('SET', key, build(old) .. value:sub(length + 1), 'KEEPTTL')
  end
  return outcome(DONE, old.deadline)
end

local function put(key, stage, value, lifetime, terms, if_match, if_none_match, lease)
  if stage and call('EXISTS', stage) == 0 then return outcome(FULL) end
  local raw, flags, deadline
  if terms or anything_indexed() then raw, flags, deadline = head(key) end
  if terms then
    local refusal = put_refusal(terms, if_match, if_none_match, lease, raw, flags, deadline)
    if refusal then
      if stage then call('UNLINK', stage) end
      return outcome(refusal)
    end
    if terms == 'keep' then return put_keeping(key, stage, value, lifetime, raw) end
  end
  if raw and flags ~= 0 then retire(key, raw, flags, deadline) end
  if stage then
    call('RENAME', stage, key)
    if lifetime == '' then call('PERSIST', key) else call('PEXPIRE', key, lifetime) end
  elseif lifetime == '' then
    call('SET', key, value)
  else
    call('SET', key, value, 'PX', lifetime)
  end
  if value:byte(2) ~= 0 then
    local new_flags, new_deadline = unpack_bytes('<xBxxxxxxI6', value)
    index(key, value, new_flags, new_deadline)
  end
  return STORED
end
