-- The students whose line needs a new job, since its job or its grader was lost.

local const = require('constants')
local store = require('store')
local key = store.key

local given = store.inputs('line grader sandbox')

local due = key(given.line .. 'due')
local students = redis.call('ZRANGEBYSCORE', due, '-inf', store.now)
redis.call('ZREMRANGEBYSCORE', key('graders'), '-inf', store.now - const.CLAIM_LASTS_MS)
redis.call('ZADD', key('graders'), store.now, given.grader)
redis.call('SET', key('sandbox'), given.sandbox, 'PX', const.CLAIM_LASTS_MS)
for _, student in ipairs(students) do
  redis.call('HDEL', key(given.line .. 'claims'), student)
  redis.call('ZADD', due, store.now + const.JOB_LOST_MS, student)
end
return students
