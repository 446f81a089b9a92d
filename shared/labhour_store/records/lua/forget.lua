-- Removes one student. With `erasing`, it answers 'busy' while the student's work is being graded, and leaves
-- the marker that erasure.py describes.

local leases = require('leases')
local refusals = require('refusals')
local store = require('store')
local key = store.key

local given = store.inputs('student erasing?')

local function forget_trail(exercise, student)
  for _, id in ipairs(redis.call('LRANGE', key('trail', exercise, student), 0, -1)) do
    redis.call('XDEL', key('ledger'), id)
  end
  redis.call('SREM', key('trails'), exercise .. ':' .. student)
  redis.call('DEL', key('trail', exercise, student), key('account', exercise, student))
end

local student = given.student
if given.erasing then
  for _, line in ipairs({'claims', 'agent_claims'}) do
    if redis.call('HEXISTS', key(line), student) == 1 then return 'busy' end
  end
  redis.call('SADD', key('erasing', student), '')
end

-- What they spent stays spent, so the class's meter notes the part that no account has any more.
local function forget_meters(one)
  for _, family in ipairs({'account', 'attempt_account', 'staff_account'}) do
    for _, field in ipairs({'turns', 'tokens', 'nanodollars'}) do
      local used = redis.call('HGET', key(family, one, student), field)
      if used then redis.call('HINCRBY', key('spend', one), 'removed_' .. field, used) end
    end
  end
  redis.call('DEL', key('attempt_account', one, student), key('staff_account', one, student))
end

leases.end_all(student)
refusals.flush('+inf')
local exercises = redis.call('LRANGE', key('exercises'), 0, -1)
for _, one in ipairs({'', unpack(exercises)}) do
  forget_meters(one)
  forget_trail(one, student)
  for _, family in ipairs({'overrides', 'comments', 'failing', 'choices', 'marks', 'line_comments', 'appeals'}) do
    redis.call('HDEL', key(family, one), student)
  end
  redis.call('SREM', key('passed', one), student)
  for _, id in ipairs(redis.call('LRANGE', key('sessions', one, student), 0, -1)) do
    redis.call('ZREM', key('running'), id)
    redis.call('DEL', key('session', id))
  end
  for _, id in ipairs(redis.call('LRANGE', key('submissions', one, student), 0, -1)) do
    redis.call('SREM', key('awaiting_sandbox'), id)
    redis.call('SREM', key('awaiting_edit'), id)
    redis.call('ZREM', key('attempt_ends'), id)
    redis.call('DEL', key('submission', id), key('attempt', id), key('gradings', id))
  end
  redis.call('DEL', key('sessions', one, student), key('submissions', one, student))
end
redis.call('HDEL', key('keys'), redis.call('HGET', key('key_of'), student) or '')
for _, name in ipairs({'students', 'key_of', 'refused', 'refused_in', 'claims', 'agent_claims'}) do
  redis.call('HDEL', key(name), student)
end
redis.call('SREM', key('connected'), student)
redis.call('ZREM', key('due'), student)
redis.call('ZREM', key('agent_due'), student)
redis.call('LREM', key('roll'), 1, student)
redis.call('DEL', key('todo', student), key('agent_todo', student))
for _, what in ipairs({'calls', 'bytes', 'tools', 'sessions', 'submissions'}) do redis.call('DEL', key('rate', what, student)) end
