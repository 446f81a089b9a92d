-- The students whose next submission needs a new job, since its job or its grader was lost.

local students = redis.call('ZRANGEBYSCORE', key('due'), '-inf', now)
redis.call('ZREMRANGEBYSCORE', key('graders'), '-inf', now - CLAIM_LASTS_MS)
redis.call('ZADD', key('graders'), now, given.grader)
redis.call('SET', key('sandbox'), given.sandbox, 'PX', CLAIM_LASTS_MS)
for _, student in ipairs(students) do
  redis.call('HDEL', key('claims'), student)
  redis.call('ZADD', key('due'), now + JOB_LOST_MS, student)
end
return students
