-- Opens a session on a seeded task: for practice, or for one run of an attempt. The envelope has passed its check.
-- `change` is what that makes of the attempt. Without `attempt`, it draws on the practice allowance all the same.
-- Returns false if the attempt has changed since it was read.

local attempts = require('attempts')
local const = require('constants')
local rate = require('rate')
local refusals = require('refusals')
local sessions = require('sessions')
local space = require('space')
local standing = require('standing')
local store = require('store')
local key = store.key

local given = store.inputs('student owner session envelope task seed ticket lab_sha256 change? ran_on? graded_on? hidden? attempt? replayed?')
local event_json = ARGV[2]

local who = {student = given.student, exercise = given.envelope.exercise_id, attempt = given.attempt}
local at = standing.of_student(who)
if not at then return cjson.encode({refused = 'invalid_key'}) end

-- On a laptop, an episode begins with half of the minute's calls left, so that those before it cannot fail it.
local hurried = rate.seen('calls', who.student) > at.policy.calls_per_minute / 2
  or rate.seen('tools', who.student) > const.TOOL_CALLS_PER_MINUTE / 2
if hurried and given.owner ~= '' then return cjson.encode({refused = 'episode_too_soon'}) end

if given.change then
  if attempts.commit(given.change) == nil then return 'false' end
  for _, name in ipairs({key('session', given.session), key('episode', given.session)}) do
    redis.call('HSET', name, 'ran_on', given.ran_on)
    if who.attempt then redis.call('HSET', name, 'attempt', who.attempt) end
    if given.hidden then redis.call('HSET', name, 'hidden', 1) end
  end
  redis.call('HSET', key('episode', given.session), 'part_of', given.change.id)
  redis.call('HSET', key('session', given.session), 'graded_on', given.graded_on)
else
  if space.is_short() then return space.REFUSAL end
  if rate.exceeded('sessions', who.student, const.SESSIONS_PER_MINUTE) then return refusals.refuse(who, 'too_many_sessions') end
  if at.ended then return refusals.refuse(who, 'exercise_closed') end
  if at.record_full then return refusals.refuse(who, 'record_full') end
end

who.session = given.session
sessions.open(at, given.owner, given.envelope, event_json)
redis.call('HSET', key('session', who.session), 'task', given.task)
redis.call('HSET', key('episode', who.session), 'student', who.student, 'exercise', who.exercise,
  'task', given.task, 'seed', given.seed, 'ticket', given.ticket, 'lab_sha256', given.lab_sha256,
  'first', redis.call('LLEN', key('trail', who.exercise, who.student)) - 1)
if given.replayed then redis.call('HSET', key('episode', who.session), 'replayed', given.replayed) end
redis.call('ZADD', key('running'), store.now, who.session)
redis.call('SADD', key('owned', who.exercise, who.student), key('episode', who.session))
return 'true'
