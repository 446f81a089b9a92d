-- Each upstream's slots, and the class's queue for them. A lease names its `upstream` and how many `slots` it has.

local const = require('constants')
local store = require('store')
local waiters = require('waiters')
local key = store.key

local slots = {}

-- `family` is 'slots' or 'queue'. The keys of the upstream in LABHOUR_UPSTREAM_URL have no name in them.
function slots.key(family, upstream)
  if upstream == nil or upstream == const.ONLY_UPSTREAM then return key(family) end
  return key(family, upstream)
end

-- A slot passes straight to the head of the queue, so that no newcomer can take it first.
local function hand_out(lease)
  local taken = slots.key('slots', lease.upstream)
  while redis.call('SCARD', taken) < lease.slots do
    local head = redis.call('LPOP', slots.key('queue', lease.upstream))
    if not head then return end
    redis.call('SADD', taken, head)
    waiters.wake(head)
  end
end

function slots.join(lease)
  local taken, queue = slots.key('slots', lease.upstream), slots.key('queue', lease.upstream)
  local free = redis.call('SCARD', taken) < lease.slots and redis.call('LLEN', queue) == 0
  redis.call(free and 'SADD' or 'RPUSH', free and taken or queue, lease.id)
  redis.call('SADD', key('upstreams'), lease.upstream)
end

function slots.held_by(lease)
  return redis.call('SISMEMBER', slots.key('slots', lease.upstream), lease.id) == 1
end

function slots.leave(lease)
  if redis.call('SREM', slots.key('slots', lease.upstream), lease.id) == 0 then
    redis.call('LREM', slots.key('queue', lease.upstream), 1, lease.id)
  end
  hand_out(lease)
end

-- Nothing is sent to the upstream for `ms`, or until an earlier hold ends, if that is later.
function slots.hold(upstream, ms)
  redis.call('ZADD', key('holds'), 'GT', store.now + ms, upstream)
end

function slots.hold_left_ms(upstream)
  return math.max(store.count(redis.call('ZSCORE', key('holds'), upstream)) - store.now, 0)
end

-- How many slots are taken, and how many calls wait for one, over all upstreams.
function slots.totals()
  local taken, waiting = redis.call('SCARD', key('slots')), redis.call('LLEN', key('queue'))
  for _, upstream in ipairs(redis.call('SMEMBERS', key('upstreams'))) do
    if upstream ~= const.ONLY_UPSTREAM then
      taken = taken + redis.call('SCARD', slots.key('slots', upstream))
      waiting = waiting + redis.call('LLEN', slots.key('queue', upstream))
    end
  end
  return taken, waiting
end

return slots
