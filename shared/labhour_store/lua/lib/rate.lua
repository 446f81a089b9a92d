local store = require('store')

local rate = {}

-- Counts one more of `what`, and says whether that is too many for the student's current minute.
function rate.exceeded(what, student, per_minute)
  local name = store.key('rate', what, student)
  local seen = redis.call('INCR', name)
  if seen == 1 then redis.call('EXPIRE', name, 60) end
  return seen > per_minute
end

return rate
