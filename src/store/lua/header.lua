-- Takes a header's variable part apart and puts it together again.

local function groups_of(raw)
  return raw:sub(FIXED_LENGTH + 1, FIXED_LENGTH + unpack_bytes('<I2', raw, 29))
end

local function in_group(raw, group)
  local groups = groups_of(raw)
  return groups == group or (',' .. groups .. ','):find(',' .. group .. ',', 1, true) ~= nil
end

local function parse(raw)
  local _, flags, length, size, deadline, ceiling, etag, groups, zone, content_type = unpack_bytes(FIXED, raw)
  local labels = FIXED_LENGTH + groups + zone
  return {
    flags = flags, size = size, deadline = deadline, ceiling = ceiling, etag = etag,
    groups = groups_of(raw), zone = raw:sub(labels - zone + 1, labels),
    type_length = content_type, labels = raw:sub(labels + 1, length),
  }
end

local function build(header)
  local rest = header.groups .. header.zone .. header.labels
  return pack(FIXED, VERSION, header.flags, FIXED_LENGTH + #rest, header.size, header.deadline, header.ceiling,
    header.etag, #header.groups, #header.zone, header.type_length) .. rest
end

local function replace_header(key, old_length, header)
  if #header == old_length then
    call('SETRANGE', key, '0', header)
  else
    local body = call('GETRANGE', key, old_length, '-1')
    copied = copied + #body
    call('SET', key, header .. body, 'KEEPTTL')
  end
end
