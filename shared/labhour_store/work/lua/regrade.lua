-- Puts submissions that have a verdict back in line. The sweep finds them.

local store = require('store')
local key = store.key

local given = store.inputs('ids')

for _, id in ipairs(given.ids) do
  local name = key('submission', id)
  local student = redis.call('HGET', name, 'student')
  redis.call('SREM', key('awaiting_sandbox'), id)
  if student and redis.call('HSETNX', name, 'pending', 1) == 1 then
    redis.call('HDEL', name, 'regrade_error')
    redis.call('RPUSH', key('todo', student), id)
    redis.call('ZADD', key('due'), 'NX', store.now, student)
  end
end
