-- A student's own calls: those in flight, and those that wait behind them in order.

local const = require('constants')
local store = require('store')
local waiters = require('waiters')
local key = store.key

local flight = {}

-- Whose calls a session's are counted with. One that the server runs is on its own, so that it never
-- collides with what the student is doing meanwhile.
function flight.lane(at)
  return at.session.ran_on == 'server' and at.who.session or at.who.student
end

local function keys(lease)
  local lane = lease.lane or lease.student
  return key('flight', lane), key('behind', lane)
end

-- Gives a new call, or one that is `behind`, its place: 'in', 'behind', or nil if it may not wait.
-- Embeddings always may, since an index sends its batches side by side.
function flight.enter(lease, at)
  local flying, behind = keys(lease)
  local is_new, may_wait = lease.state == nil, lease.embeddings or at.policy.second_call == 'wait'
  local first = may_wait and redis.call('LINDEX', behind, 0)
  local full = redis.call('SCARD', flying) >= store.count(at.session.max_in_flight)
  if full or (first and first ~= lease.id) then
    if not may_wait or (is_new and redis.call('LLEN', behind) >= const.WAITING_CALLS) then return nil end
    if is_new then redis.call('RPUSH', behind, lease.id) end
    return 'behind'
  end
  if not is_new then
    redis.call('LREM', behind, 1, lease.id)
    waiters.wake(redis.call('LINDEX', behind, 0))
  end
  redis.call('SADD', flying, lease.id)
  return 'in'
end

function flight.leave(lease)
  local flying, behind = keys(lease)
  if redis.call('SREM', flying, lease.id) == 0 then redis.call('LREM', behind, 1, lease.id) end
  waiters.wake(redis.call('LINDEX', behind, 0))
end

return flight
