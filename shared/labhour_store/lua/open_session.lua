-- uses: tally refusals standing
-- The envelope has passed its check.

local who = {student = given.student, exercise = given.envelope.exercise_id}
local at = standing(who)
if not at or not redis.call('HGET', key('keys'), given.owner) then return cjson.encode({refused = 'invalid_key'}) end
if over_rate('sessions', who.student, SESSIONS_PER_MINUTE) then return refused(who, 'too_many_sessions') end
if at.ended then return refused(who, 'exercise_closed') end
if at.record_full then return refused(who, 'record_full') end

local envelope = given.envelope
who.session = given.session
redis.call('HSET', key('session', who.session), 'student', who.student, 'exercise', who.exercise,
  'epoch', at.exercise.epoch, 'owner', given.owner, 'max_turns', envelope.max_turns,
  'local_token_budget', envelope.local_token_budget, 'timeout_seconds', envelope.timeout_seconds,
  'max_in_flight', envelope.max_in_flight)
redis.call('RPUSH', key('sessions', who.exercise, who.student), who.session)
redis.call('HDEL', key('refused'), who.student)
record('session', who, ARGV[2])
