-- Whether a large request of `bytes` is worth reading. It is counted as a call when it is admitted.

local const = require('constants')
local flight = require('flight')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')

local given = store.inputs('session bytes')

local at = standing.of_session(given.session)
if not at then return cjson.encode({refused = 'invalid_key'}) end
if at.ended then return cjson.encode({refused = 'exercise_closed'}) end
if space.is_short() then return space.REFUSAL end
local lane = flight.lane(at)
if rate.seen('calls', lane) >= at.policy.calls_per_minute then return refusals.refuse(at.who, 'too_many_calls') end
if rate.seen('bytes', lane) + given.bytes > const.LARGE_REQUEST_BYTES_PER_MINUTE * rate.scale(at.policy) then
  refusals.refuse(at.who, 'too_many_calls')
  return cjson.encode({refused = 'too_many_bytes'})
end
if given.bytes > 0 then rate.add('bytes', lane, given.bytes) end
