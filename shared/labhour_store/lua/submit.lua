-- uses: tally refusals standing
-- ARGV[2] is the packet. Once this has run, the submission will be graded whatever becomes of RQ's job.

local who = {student = given.student, exercise = given.exercise}
local at, todo = standing(who), key('todo', who.student)
if not at then return cjson.encode({refused = 'exercise_closed'}) end
if over_rate('submissions', who.student, SUBMISSIONS_PER_MINUTE) or redis.call('LLEN', todo) >= PENDING_SUBMISSIONS then
  return refused(who, 'too_many_submissions')
end
if at.exercise.open ~= '1' then return refused(who, 'exercise_closed') end
if count(at.account.packet_bytes) > STORED_PACKET_BYTES then return refused(who, 'record_full') end

local stored = redis.call('SETNX', key('packet', given.packet_sha256), ARGV[2]) * #ARGV[2]
redis.call('HINCRBY', key('packet_uses'), given.packet_sha256, 1)
redis.call('HINCRBY', account_key(who), 'packet_bytes', stored + EVENT_OVERHEAD_BYTES)
redis.call('HSET', key('submission', given.id), 'student', who.student, 'exercise', who.exercise,
  'submitted_at', now, 'packet_sha256', given.packet_sha256, 'pending', 1)
redis.call('RPUSH', key('submissions', who.exercise, who.student), given.id)
redis.call('RPUSH', todo, given.id)
redis.call('HDEL', key('refused'), who.student)
record('submission', who, '{}', {submission = given.id, packet_sha256 = given.packet_sha256})
return redis.call('ZADD', key('due'), 'NX', now + JOB_LOST_MS, who.student)
