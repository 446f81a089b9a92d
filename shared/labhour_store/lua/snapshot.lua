-- Every key that can change, at one instant, each as a line of JSON, and where the ledger stood.
-- The ledger and the packets only grow, so they are read afterwards.

local store = require('store')
local key = store.key

local given = store.inputs('skipped')

local READ = {
  string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES'},
}
local lines, packets = {}, {}
for _, name in ipairs(redis.call('KEYS', key('*'))) do
  local family = string.match(name, '^lh:([^:]*)')
  if family == 'packet' then
    packets[#packets + 1] = name
  elseif not given.skipped[family] then
    local kind = redis.call('TYPE', name).ok
    local value = redis.call(READ[kind][1], name, unpack(READ[kind], 2))
    lines[#lines + 1] = cjson.encode({key = string.sub(name, 4), type = kind, value = value})
  end
end
local newest = redis.call('XREVRANGE', key('ledger'), '+', '-', 'COUNT', 1)[1]
return {lines, packets, newest and newest[1] or '0-1'}
