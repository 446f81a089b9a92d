-- An attempt is a submission that joins the graders' line only when it ends.

local const = require('constants')
local store = require('store')
local key = store.key

local attempts = {}

-- A laptop's attempt ends by itself once it has been idle for long. The server's stands in its
-- student's line of agents, where the sweep finds it, until a grader ends it.
function attempts.touch(id)
  local name = key('attempt', id)
  local open, ran_on, student = unpack(redis.call('HMGET', name, 'open', 'ran_on', 'student'))
  if not open then return end
  if ran_on == 'server' then
    if not redis.call('LPOS', key('agent_todo', student), id) then redis.call('RPUSH', key('agent_todo', student), id) end
    redis.call('ZADD', key('agent_due'), 'NX', store.now, student)
    return
  end
  redis.call('HSET', name, 'touched_at', store.now)
  redis.call('ZADD', key('attempt_ends'), store.now + const.ATTEMPT_IDLE_SECONDS * 1000, id)
end

-- The student, if their line of submissions now needs a job.
function attempts.finish(id)
  local name = key('attempt', id)
  redis.call('ZREM', key('attempt_ends'), id)
  if redis.call('HDEL', name, 'open') == 0 then return nil end
  redis.call('HSET', name, 'gradings_before', redis.call('LLEN', key('gradings', id)))
  local student = redis.call('HGET', name, 'student')
  redis.call('LREM', key('agent_todo', student), 0, id)
  redis.call('RPUSH', key('todo', student), id)
  return redis.call('ZADD', key('due'), 'NX', store.now + const.JOB_LOST_MS, student) == 1 and student or nil
end

return attempts
