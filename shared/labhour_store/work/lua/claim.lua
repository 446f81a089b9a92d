-- Takes hold of the head of a student's line. They have one of submissions to grade and one of agents to run,
-- whose keys begin with `line`. Each is served in order and one at a time, so no one's flood holds up the others.

local const = require('constants')
local store = require('store')
local key = store.key

local given = store.inputs('line student token quick')

local due, holds = key(given.line .. 'due'), key(given.line .. 'claims')
if redis.call('HEXISTS', holds, given.student) == 1 then return end
local id = redis.call('LINDEX', key(given.line .. 'todo', given.student), 0)
redis.call('ZREM', due, given.student) -- first, so that a full Redis still lets grading go on
if not id then return end
if given.quick and redis.call('HEXISTS', key('submission', id), 'slow') == 1 then
  redis.call('ZADD', due, store.now + const.JOB_LOST_MS, given.student)
  return cjson.encode({slow = true})
end
redis.call('ZADD', due, store.now + const.CLAIM_LASTS_MS, given.student)
redis.call('HSET', holds, given.student, given.token)
return cjson.encode({submission = id, tries = redis.call('HINCRBY', key('submission', id), given.line .. 'attempts', 1)})
