-- Counts for each minute. `whose` is a student, or a lane of flight.lua.

local const = require('constants')
local store = require('store')

local rate = {}

function rate.seen(what, whose)
  return store.count(redis.call('GET', store.key('rate', what, whose)))
end

function rate.add(what, whose, amount)
  local name = store.key('rate', what, whose)
  local seen = redis.call('INCRBY', name, amount)
  if seen == amount then redis.call('EXPIRE', name, 60) end
  return seen
end

-- Counts one more of `what`, and says whether that is too many for the current minute.
function rate.exceeded(what, whose, per_minute)
  return rate.add(what, whose, 1) > per_minute
end

-- How many times the usual an instructor allows, by raising calls_per_minute. At least 1.
function rate.scale(policy)
  return math.max(1, policy.calls_per_minute / const.USUAL_CALLS_PER_MINUTE)
end

return rate
