-- Accepts an attempt, and counts it against everyone on the team. A packet is already in the blob folder.

local attempts = require('attempts')
local const = require('constants')
local ledger = require('ledger')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')
local count, key = store.count, store.key

local given = store.inputs('id student exercise ran_on packet_sha256 packet_bytes')

local who = {student = given.student, exercise = given.exercise, attempt = given.id}
local asker = {student = who.student, exercise = who.exercise}
local at = standing.of_student(who)
if not at then return cjson.encode({refused = 'exercise_closed'}) end
if space.is_short() then return space.REFUSAL end
if rate.exceeded('submissions', who.student, const.SUBMISSIONS_PER_MINUTE)
  or redis.call('LLEN', key('agent_todo', who.student)) >= const.PENDING_SUBMISSIONS then
  return refusals.refuse(asker, 'too_many_submissions')
end
if at.exercise.open ~= '1' or at.early then return refusals.refuse(asker, 'exercise_closed') end
if given.ran_on == 'laptop' and at.policy.require_server_run then return refusals.refuse(asker, 'server_run_required') end
if given.ran_on == 'laptop' and redis.call('HGET', key('class'), 'paused') == '1' then
  return refusals.refuse(asker, 'class_paused')
end
-- Half of the room is kept for the attempt itself, so that one which starts can finish.
if at.record_used > 0.5 or count(at.account.packet_bytes) > const.STORED_PACKET_BYTES then
  return refusals.refuse(asker, 'record_full')
end
local last = at.account.last_attempt
if given.ran_on == 'laptop' and last and redis.call('HEXISTS', key('attempt', last), 'open') == 1 then
  return cjson.encode({refused = 'attempt_running'})
end

local team = cjson.decode(redis.call('HGET', key('teams', who.exercise), who.student) or cjson.encode({who.student}))
local limit = count(at.policy.max_attempts)
for _, member in ipairs(limit > 0 and team or {}) do
  local made, extra = unpack(redis.call('HMGET', key('account', who.exercise, member), 'attempts', 'extra_attempts'))
  if count(made) >= limit + count(extra) then return refusals.refuse(asker, 'attempts_exhausted', {max_attempts = limit}) end
end
for _, member in ipairs(team) do
  redis.call('HINCRBY', key('account', who.exercise, member), 'attempts', 1)
  ledger.record('attempt', {student = member, exercise = who.exercise}, '{}', {submission = given.id})
end

local stored = 0
if given.packet_bytes > 0 then
  stored = redis.call('SADD', key('blobs', who.exercise, who.student), given.packet_sha256) * given.packet_bytes
end
redis.call('HINCRBY', store.account_key(who), 'packet_bytes', stored + const.EVENT_OVERHEAD_BYTES)
if given.ran_on == 'laptop' then redis.call('HSET', store.account_key(who), 'last_attempt', given.id) end
redis.call('HSET', key('submission', given.id), 'student', who.student, 'exercise', who.exercise,
  'submitted_at', store.now, 'packet_sha256', given.packet_sha256, 'pending', 1, 'ran_on', given.ran_on)
redis.call('HSET', key('attempt', given.id), 'student', who.student, 'exercise', who.exercise,
  'ran_on', given.ran_on, 'open', 1)
redis.call('SADD', key('owned', who.exercise, who.student), key('attempt', given.id))
redis.call('RPUSH', key('submissions', who.exercise, who.student), given.id)
redis.call('HDEL', key('refused'), who.student)
attempts.touch(given.id)
ledger.record('submission', asker, '{}', {submission = given.id, packet_sha256 = given.packet_sha256, ran_on = given.ran_on})
