-- Removes an exercise with all its work and events. Answers 'busy' while any of that work is being graded.
-- `own` are the families whose keys are named FAMILY:X, and `each` those that are named FAMILY:X:S.

local const = require('constants')
local leases = require('leases')
local refusals = require('refusals')
local store = require('store')
local waiters = require('waiters')
local key = store.key

local given = store.inputs('exercise own each')
local exercise, roll = given.exercise, redis.call('LRANGE', key('roll'), 0, -1)

for _, line in ipairs({'', 'agent_'}) do
  for _, student in ipairs(redis.call('HKEYS', key(line .. 'claims'))) do
    local held = redis.call('LINDEX', key(line .. 'todo', student), 0)
    if held and redis.call('HGET', key('submission', held), 'exercise') == exercise then return 'busy' end
  end
end

-- First, so that a full Redis allows the writes that follow.
redis.call('LREM', key('exercises'), 1, exercise)
for _, lease in ipairs(leases.all()) do
  if lease.exercise == exercise then
    leases.settle(lease)
    waiters.wake(lease.id)
  end
end
refusals.flush('+inf')
local spent = redis.call('HGET', key('spend', exercise), 'nanodollars')
if spent then redis.call('HINCRBY', key('course_spend'), 'removed_nanodollars', spent) end

local function remove_work(student)
  for _, id in ipairs(redis.call('LRANGE', key('trail', exercise, student), 0, -1)) do
    redis.call('XDEL', key('ledger'), id)
  end
  redis.call('SREM', key('trails'), exercise .. ':' .. student)
  for _, id in ipairs(redis.call('LRANGE', key('sessions', exercise, student), 0, -1)) do
    redis.call('ZREM', key('running'), id)
    redis.call('DEL', key('session', id))
  end
  for _, id in ipairs(redis.call('LRANGE', key('submissions', exercise, student), 0, -1)) do
    for _, line in ipairs({'todo', 'agent_todo'}) do redis.call('LREM', key(line, student), 0, id) end
    for _, set in ipairs({'awaiting_sandbox', 'awaiting_edit'}) do redis.call('SREM', key(set), id) end
    redis.call('ZREM', key('attempt_ends'), id)
    redis.call('DEL', key('submission', id), key('attempt', id), key('gradings', id))
  end
  for _, name in ipairs(redis.call('SMEMBERS', key('owned', exercise, student))) do redis.call('DEL', name) end
  for _, family in ipairs(given.each) do redis.call('DEL', key(family, exercise, student)) end
end

local function leave_board(student)
  local boards = {}
  for _, one in ipairs(cjson.decode(redis.call('HGET', key('refused_in'), student) or '[]')) do
    if one ~= exercise then boards[#boards + 1] = one end
  end
  if boards[1] then return redis.call('HSET', key('refused_in'), student, cjson.encode(boards)) end
  for _, name in ipairs({'refused', 'refused_in'}) do redis.call('HDEL', key(name), student) end
end

remove_work('')
roll[#roll + 1] = const.BASELINE_ID
for _, student in ipairs(roll) do
  remove_work(student)
  leave_board(student)
end
for _, family in ipairs(given.own) do redis.call('DEL', key(family, exercise)) end
redis.call('HDEL', key('lms_columns'), exercise)
redis.call('ZREM', key('lms_due'), exercise)
return 'removed'
