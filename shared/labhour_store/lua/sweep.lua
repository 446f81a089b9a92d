-- The students whose next submission needs a new job, since its job or its grader was lost.

local const = require('constants')
local store = require('store')
local key = store.key

local given = store.inputs('grader sandbox')

local students = redis.call('ZRANGEBYSCORE', key('due'), '-inf', store.now)
redis.call('ZREMRANGEBYSCORE', key('graders'), '-inf', store.now - const.CLAIM_LASTS_MS)
redis.call('ZADD', key('graders'), store.now, given.grader)
redis.call('SET', key('sandbox'), given.sandbox, 'PX', const.CLAIM_LASTS_MS)
for _, student in ipairs(students) do
  redis.call('HDEL', key('claims'), student)
  redis.call('ZADD', key('due'), store.now + const.JOB_LOST_MS, student)
end
return students
