-- src/store/lua/assemble.rs joins several files into one script. This tells luacheck the same: a file may use only
-- the names that its `--#needs` lines list, and those that the files of its `--#include` lines define.
std = 'lua51'
read_globals = {
  'redis', 'struct', 'bit', 'KEYS', 'ARGV',
  'Header', 'Deadline', 'Count', 'Flag', 'Op', 'Status', 'First', 'Last', 'Offset', 'Layout', 'Note', 'Span',
  'Restore',
}

local ROOT = 'src/store/lua/'

local function defined_in(path)
  local defined = {}
  for line in io.lines(path) do
    local names = line:match('^local function ([%w_]+)') or line:match('^local ([%w_, ]+)') or ''
    for name in names:gmatch('[%w_]+') do defined[name] = true end
  end
  return defined
end

local wanted = {}

local function allow(path, file, name)
  local source = ROOT .. file .. '.lua'
  assert(defined_in(source)[name], path .. ' needs ' .. name .. ', which ' .. source .. ' does not define')
  table.insert(files[path].globals, name)
  wanted[source] = wanted[source] or {}
  table.insert(wanted[source], '211/' .. name)
end

for path in io.popen('ls ' .. ROOT .. '*/*.lua'):lines() do
  files[path].globals = {}
  for line in io.lines(path) do
    local needed, names = line:match('^%-%-#needs ([%w_/]+):(.*)')
    for name in (names or ''):gmatch('[%w_]+') do allow(path, needed, name) end
    for file in (line:match('%-%-#include (.*)') or ''):gmatch('%S+') do
      for name in pairs(defined_in(ROOT .. file .. '.lua')) do allow(path, file, name) end
    end
  end
end

-- A name that its own file does not use is fine if another file needs it.
for source, names in pairs(wanted) do files[source].ignore = names end
