-- Takes a header's variable part apart and puts it together again.

--#needs lib/entry: call, pack, unpack_bytes, copied

local function groups_of(raw)
  return raw:sub(Header.FIXED_BYTES + 1, Header.FIXED_BYTES + unpack_bytes(Layout.GROUPS_LENGTH, raw))
end

local function in_group(raw, group)
  local groups = groups_of(raw)
  return groups == group or (',' .. groups .. ','):find(',' .. group .. ',', 1, true) ~= nil
end

local function parse(raw)
  local _, flags, length, size, deadline, ceiling, etag, groups, zone, content_type = unpack_bytes(Layout.ALL, raw)
  local labels = Header.FIXED_BYTES + groups + zone
  return {
    flags = flags, size = size, deadline = deadline, ceiling = ceiling, etag = etag,
    groups = groups_of(raw), zone = raw:sub(labels - zone + 1, labels),
    type_length = content_type, labels = raw:sub(labels + 1, length),
  }
end

local function build(header)
  local rest = header.groups .. header.zone .. header.labels
  return pack(Layout.ALL, Header.VERSION, header.flags, Header.FIXED_BYTES + #rest, header.size, header.deadline,
    header.ceiling, header.etag, #header.groups, #header.zone, header.type_length) .. rest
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
