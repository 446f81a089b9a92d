-- The envelope has passed its check.

local const = require('constants')
local ledger = require('ledger')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')
local key = store.key

local given = store.inputs('student owner session envelope')
local event_json = ARGV[2]

local who = {student = given.student, exercise = given.envelope.exercise_id}
local at = standing.of_student(who)
if not at or not redis.call('HGET', key('keys'), given.owner) then return cjson.encode({refused = 'invalid_key'}) end
if space.is_short() then return space.REFUSAL end
if rate.exceeded('sessions', who.student, const.SESSIONS_PER_MINUTE) then return refusals.refuse(who, 'too_many_sessions') end
if at.ended then return refusals.refuse(who, 'exercise_closed') end
if at.record_full then return refusals.refuse(who, 'record_full') end

local envelope = given.envelope
who.session = given.session
redis.call('HSET', key('session', who.session), 'student', who.student, 'exercise', who.exercise,
  'epoch', at.exercise.epoch, 'owner', given.owner, 'max_turns', envelope.max_turns,
  'local_token_budget', envelope.local_token_budget, 'timeout_seconds', envelope.timeout_seconds,
  'max_in_flight', envelope.max_in_flight)
redis.call('RPUSH', key('sessions', who.exercise, who.student), who.session)
redis.call('HDEL', key('refused'), who.student)
ledger.record('session', who, event_json)
