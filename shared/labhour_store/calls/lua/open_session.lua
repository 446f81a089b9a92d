-- The envelope has passed its check.

local const = require('constants')
local rate = require('rate')
local refusals = require('refusals')
local sessions = require('sessions')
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

who.session = given.session
sessions.open(at, given.owner, given.envelope, event_json)
