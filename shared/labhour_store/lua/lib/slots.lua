-- The upstream's slots, and the class's queue for them.

local store = require('store')
local waiters = require('waiters')
local key = store.key

local slots = {}

function slots.join(lease)
  local free = redis.call('SCARD', key('slots')) < lease.slots and redis.call('LLEN', key('queue')) == 0
  redis.call(free and 'SADD' or 'RPUSH', key(free and 'slots' or 'queue'), lease.id)
end

function slots.held_by(lease)
  return redis.call('SISMEMBER', key('slots'), lease.id) == 1
end

-- A slot passes straight to the head of the queue, so that no newcomer can take it first.
function slots.leave(lease)
  if redis.call('SREM', key('slots'), lease.id) == 0 then redis.call('LREM', key('queue'), 1, lease.id) end
  while redis.call('SCARD', key('slots')) < lease.slots do
    local head = redis.call('LPOP', key('queue'))
    if not head then return end
    redis.call('SADD', key('slots'), head)
    waiters.wake(head)
  end
end

return slots
