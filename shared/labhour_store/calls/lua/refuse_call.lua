-- A model request that the proxy turned down before admission.

local flight = require('flight')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')

local given = store.inputs('session code')

local at = standing.of_session(given.session)
if not at then return cjson.encode({refused = 'invalid_key'}) end
if space.is_short() then return space.REFUSAL end
if rate.exceeded('calls', flight.lane(at), at.policy.calls_per_minute) then return refusals.refuse(at.who, 'too_many_calls') end
if at.record_full then return refusals.refuse(at.who, 'record_full') end
refusals.record(at.who, {given.code})
