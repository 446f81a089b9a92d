local const = require('constants')
local flight = require('flight')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')

local given = store.inputs('session')

local at = standing.of_session(given.session)
if not at then return cjson.encode({refused = 'unknown_session'}) end
if space.is_short() then return space.REFUSAL end
if rate.exceeded('tools', flight.lane(at), const.TOOL_CALLS_PER_MINUTE) then return refusals.refuse(at.who, 'too_many_calls') end
if at.ended then return refusals.refuse(at.who, 'exercise_closed') end
if at.record_full then return refusals.refuse(at.who, 'record_full') end
return cjson.encode({lab = at.exercise.lab, recorded_for = at.policy.record == 'full' and {at.who.exercise, at.who.student} or nil})
