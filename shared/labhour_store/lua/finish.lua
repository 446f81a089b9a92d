-- uses: tally
-- Only the claim's holder may give the verdict, so a grading has exactly one. ARGV[2] is the whole
-- verdict, and ARGV[3] its summary for the ledger. Returns 1 if the student has more to be graded.

local student, id = given.student, given.submission
if redis.call('HGET', key('claims'), student) ~= given.token then return 0 end
redis.call('HDEL', key('claims'), student)
redis.call('LPOP', key('todo', student))

local name = key('submission', id)
local who = {student = student, exercise = redis.call('HGET', name, 'exercise')}
redis.call('HDEL', name, 'pending', 'attempts')
redis.call('HSET', name, 'verdict', given.verdict, 'summary', ARGV[3])
local grading = redis.call('RPUSH', key('gradings', id), now .. ' ' .. ARGV[2])
record('verdict', who, ARGV[3], {submission = id, grading = grading})
-- A patch that a healthy sandbox never answers for would otherwise be graded again for ever.
if given.awaits_sandbox and redis.call('HINCRBY', name, 'sandbox_misses', 1) <= SANDBOX_RETRIES then
  redis.call('SADD', key('awaiting_sandbox'), id)
else
  redis.call('HDEL', name, 'sandbox_misses')
end
if grading == 1 then
  redis.call('HINCRBY', account_key(who), 'packet_bytes', #ARGV[2] + #ARGV[3])
  tally(who, given.codes)
end

local own, passed = redis.call('LRANGE', key('submissions', who.exercise, student), 0, -1), false
for i = #own, 1, -1 do
  passed = passed or redis.call('HGET', key('submission', own[i]), 'verdict') == 'pass'
end
redis.call(passed and 'SADD' or 'SREM', key('passed', who.exercise), student)
if passed then
  redis.call('HDEL', key('failing', who.exercise), student)
else
  redis.call('HSET', key('failing', who.exercise), student, cjson.encode(given.codes))
end

if redis.call('EXISTS', key('todo', student)) == 0 then
  redis.call('ZREM', key('due'), student)
  return 0
end
redis.call('ZADD', key('due'), now + JOB_LOST_MS, student)
return 1
