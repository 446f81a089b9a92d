-- A student's own calls: those in flight, and those that wait behind them in order.

local const = require('constants')
local store = require('store')
local waiters = require('waiters')
local key = store.key

local flight = {}

-- Gives a new call, or one that is `behind`, its place: 'in', 'behind', or nil if it may not wait.
function flight.enter(lease, at)
  local behind, is_new = key('behind', lease.student), lease.state == nil
  local may_wait = at.policy.second_call == 'wait'
  local first = may_wait and redis.call('LINDEX', behind, 0)
  local full = redis.call('SCARD', key('flight', lease.student)) >= store.count(at.session.max_in_flight)
  if full or (first and first ~= lease.id) then
    if not may_wait or (is_new and redis.call('LLEN', behind) >= const.WAITING_CALLS) then return nil end
    if is_new then redis.call('RPUSH', behind, lease.id) end
    return 'behind'
  end
  if not is_new then
    redis.call('LREM', behind, 1, lease.id)
    waiters.wake(redis.call('LINDEX', behind, 0))
  end
  redis.call('SADD', key('flight', lease.student), lease.id)
  return 'in'
end

function flight.leave(lease)
  if redis.call('SREM', key('flight', lease.student), lease.id) == 0 then
    redis.call('LREM', key('behind', lease.student), 1, lease.id)
  end
  waiters.wake(redis.call('LINDEX', key('behind', lease.student), 0))
end

-- The ids of all the student's calls, waiters first.
function flight.calls(student)
  local ids = redis.call('LRANGE', key('behind', student), 0, -1)
  for _, id in ipairs(redis.call('SMEMBERS', key('flight', student))) do ids[#ids + 1] = id end
  return ids
end

return flight
