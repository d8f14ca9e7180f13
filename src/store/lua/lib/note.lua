-- Finds the note that a counter or a quota keeps in its header. format/protocol.rs lists the kinds.

--#needs lib/entry: unpack_bytes

-- Where the header's note starts, if it has one of this kind. It runs to the header's end.
local function note_of(raw, length, kind)
  local groups, zone, content_type = unpack_bytes(Layout.GROUPS_LENGTH.ZONE_LENGTH.TYPE_LENGTH, raw)
  local first = Header.FIXED_BYTES + groups + zone + content_type + 3
  if first <= length and unpack_bytes('>I2', raw, first - 2) == kind then return first end
end
