-- The class's totals beside the sums of their parts, at one instant: {what, stored, expected}.

local const = require('constants')
local leases = require('leases')
local slots = require('slots')
local store = require('store')
local count, key = store.count, store.key

local METER = {'turns', 'tokens', 'nanodollars', 'held_turns', 'held_tokens', 'held_nanodollars'}
local rows, roll = {}, redis.call('LRANGE', key('roll'), 0, -1)
roll[#roll + 1] = const.BASELINE_ID

local course = store.hash(key('course_spend'))
local spent, held = count(course.removed_nanodollars), 0
for _, exercise in ipairs(redis.call('LRANGE', key('exercises'), 0, -1)) do
  local class, sum = store.hash(key('spend', exercise)), {}
  for _, student in ipairs(roll) do
    for _, family in ipairs({'account', 'attempt_account', 'staff_account'}) do
      for i, value in ipairs(redis.call('HMGET', key(family, exercise, student), unpack(METER))) do
        sum[i] = count(sum[i]) + count(value)
      end
    end
  end
  for i, field in ipairs(METER) do
    local accounted = count(sum[i]) + count(class['removed_' .. field])
    rows[#rows + 1] = {'the class in ' .. exercise .. ': ' .. field, count(class[field]), accounted}
  end
  spent, held = spent + count(class.nanodollars), held + count(class.held_nanodollars)
end
rows[#rows + 1] = {'the course: nanodollars', count(course.nanodollars), spent}
rows[#rows + 1] = {'the course: held_nanodollars', count(course.held_nanodollars), held}

local in_trails = 0
for _, trail in ipairs(redis.call('SMEMBERS', key('trails'))) do
  in_trails = in_trails + redis.call('LLEN', key('trail', trail))
end
rows[#rows + 1] = {'events in the ledger', redis.call('XLEN', key('ledger')), in_trails}

local all, lanes, live, placed = leases.all(), {}, 0, 0
for _, student in ipairs(roll) do lanes[student] = true end
for _, lease in ipairs(all) do
  lanes[lease.lane or lease.student] = true
  if lease.backend == 'live' then live = live + 1 end
end
for lane in pairs(lanes) do
  placed = placed + redis.call('SCARD', key('flight', lane)) + redis.call('LLEN', key('behind', lane))
end
local taken, waiting = slots.totals()
rows[#rows + 1] = {'slots and places in the queue', taken + waiting, live}
rows[#rows + 1] = {'calls in flight or behind', placed, #all}
rows[#rows + 1] = {'leases that will expire', redis.call('ZCARD', key('lease_ends')), #all}
return cjson.encode(rows)
