-- script.rs joins several files into one script, so a file's top-level locals are in scope in those after it.
std = 'lua51'
read_globals = {'redis', 'struct', 'bit', 'KEYS', 'ARGV'}

local parts = {
  'entry', 'period', 'header', 'condition', 'log', 'index', 'each', 'outcome', 'put', 'change', 'increment', 'lease',
}
local shared = {'toolbox', 'opened'}
for _, file in ipairs(parts) do
  local path, own = 'src/store/lua/' .. file .. '.lua', {}
  for line in io.lines(path) do
    local names = line:match('^local function ([%w_]+)') or line:match('^local ([%w_, ]+)') or ''
    for name in names:gmatch('[%w_]+') do
      shared[#shared + 1] = name
      own[#own + 1] = '211/' .. name
    end
  end
  -- Unused here, perhaps, but used further on.
  files[path] = {ignore = own}
end
files['src/store/lua'] = {globals = shared}
