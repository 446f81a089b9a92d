-- A student's submissions are graded one at a time and in order, so no one's flood holds up the others.

local const = require('constants')
local store = require('store')
local key = store.key

local given = store.inputs('student token')

local id = redis.call('LINDEX', key('todo', given.student), 0)
if not id or redis.call('HEXISTS', key('claims'), given.student) == 1 then return end
redis.call('ZREM', key('due'), given.student) -- first, so that a full Redis still lets grading go on
redis.call('ZADD', key('due'), store.now + const.CLAIM_LASTS_MS, given.student)
redis.call('HSET', key('claims'), given.student, given.token)
return cjson.encode({submission = id, attempt = redis.call('HINCRBY', key('submission', id), 'attempts', 1)})
