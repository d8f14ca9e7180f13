-- nginx as a cache: GET, PUT and POST (an increment) on /<key>, in Redis or in a shared dictionary.
-- A failure raises an error, which nginx answers with 500.
-- luacheck: std ngx_lua

local redis = require "nginx.redis"

local cache = {}

local function body()
  ngx.req.read_body()
  return ngx.req.get_body_data() or error("the body did not stay in memory")
end

-- With its length given, the answer is not chunked.
local function answer(value)
  if value == nil or value == ngx.null then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  value = tostring(value)
  ngx.header.content_length = #value
  ngx.print(value)
end

function cache.on_redis(host, port, lifetime, increment_sha)
  local key, method = ngx.var.uri:sub(2), ngx.req.get_method()
  local connection = redis:new()
  assert(connection:connect(host, port))
  local reply
  if method == "GET" then
    reply = assert(connection:get(key))
  elseif method == "PUT" then
    reply = assert(connection:setex(key, lifetime, body()))
  else
    reply = assert(connection:evalsha(increment_sha, 1, key, lifetime))
  end
  assert(connection:set_keepalive())
  return answer(reply)
end

function cache.in_dictionary(lifetime)
  local key, method, values = ngx.var.uri, ngx.req.get_method(), ngx.shared.values
  if method == "GET" then
    return answer(values:get(key))
  elseif method == "PUT" then
    return answer(assert(values:safe_set(key, body(), lifetime)))
  end
  return answer(assert(values:incr(key, 1, 0, lifetime)))
end

return cache
