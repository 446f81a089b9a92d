local const = require('constants')
local store = require('store')
local key = store.key

local ledger = {}

-- `data` is JSON text from Python, which cjson would not give back unchanged. `more` is a table.
function ledger.record(kind, who, data, more)
  more = more or {}
  more.attempt = rawget(who, 'attempt')
  local id = redis.call('XADD', key('ledger'), '*', 'kind', kind, 'student', who.student,
    'exercise', who.exercise, 'session', who.session or '', 'data', data, 'more', cjson.encode(more))
  if redis.call('RPUSH', key('trail', who.exercise, who.student), id) == 1 then
    redis.call('SADD', key('trails'), who.exercise .. ':' .. who.student)
  end
  redis.call('HINCRBY', store.drawn_key(who), 'event_bytes', #data + const.EVENT_OVERHEAD_BYTES)
  return id
end

return ledger
