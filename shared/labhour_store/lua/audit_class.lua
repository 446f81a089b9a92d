-- The class's totals beside the sums of their parts, at one instant: {what, stored, expected}.

local store = require('store')
local key = store.key

local rows, in_trails, sums = {}, 0, {}
local METER = {'turns', 'tokens', 'held_turns', 'held_tokens'}
for _, exercise in ipairs(redis.call('LRANGE', key('exercises'), 0, -1)) do sums[exercise] = {} end
for _, trail in ipairs(redis.call('SMEMBERS', key('trails'))) do
  in_trails = in_trails + redis.call('LLEN', key('trail', trail))
end
local roll = redis.call('LRANGE', key('roll'), 0, -1)
for exercise, sum in pairs(sums) do
  for _, student in ipairs(roll) do
    for i, value in ipairs(redis.call('HMGET', key('account', exercise, student), unpack(METER))) do
      sum[i] = store.count(sum[i]) + store.count(value)
    end
  end
  for i, field in ipairs(METER) do
    local stored = store.count(redis.call('HGET', key('spend', exercise), field))
    rows[#rows + 1] = {'the class in ' .. exercise .. ': ' .. field, stored, store.count(sum[i])}
  end
end
rows[#rows + 1] = {'events in the ledger', redis.call('XLEN', key('ledger')), in_trails}

local live, waiting, in_flight = 0, 0, 0
for _, text in ipairs(redis.call('HVALS', key('leases'))) do
  if cjson.decode(text).backend == 'live' then live = live + 1 end
end
for _, student in ipairs(roll) do
  in_flight = in_flight + redis.call('SCARD', key('flight', student))
  waiting = waiting + redis.call('LLEN', key('behind', student))
end
local leases = redis.call('HLEN', key('leases'))
rows[#rows + 1] = {'slots and places in the queue', redis.call('SCARD', key('slots')) + redis.call('LLEN', key('queue')), live}
rows[#rows + 1] = {'calls in flight or behind', in_flight + waiting, leases}
rows[#rows + 1] = {'leases that will expire', redis.call('ZCARD', key('lease_ends')), leases}
return cjson.encode(rows)
