-- Commits a change to an attempt. A verdict comes with the `token` of a hold, and only the holder may give it,
-- so a grading has exactly one. Answers 'stale', 'not held', or whether the student's line needs a job.
local attempts = require('attempts')
local const = require('constants')
local store = require('store')
local key = store.key

local given = store.inputs('change token? awaits_sandbox?')
local student, id = given.change.student, given.change.id
local name = key('submission', id)

if given.token and redis.call('HGET', key('claims'), student) ~= given.token then
  -- This job was given up for dead, and had only stalled. Such a try does not count.
  if store.count(redis.call('HGET', name, 'attempts')) > 0 then redis.call('HINCRBY', name, 'attempts', -1) end
  return '"not held"'
end
local needs_job = attempts.commit(given.change)
if needs_job == nil then return '"stale"' end
if not given.change.is_preview then redis.call('SREM', key('awaiting_sandbox'), id) end
if not given.token then return tostring(needs_job) end

redis.call('HDEL', key('claims'), student)
redis.call('HDEL', name, 'attempts', 'slow')
-- A patch that a healthy sandbox never answers for would otherwise be graded again for ever.
if given.awaits_sandbox and redis.call('HINCRBY', name, 'sandbox_misses', 1) <= const.SANDBOX_RETRIES then
  redis.call('SADD', key('awaiting_sandbox'), id)
else
  redis.call('HDEL', name, 'sandbox_misses')
end
redis.call('ZREM', key('due'), student)
if redis.call('EXISTS', key('todo', student)) == 0 then return 'false' end
redis.call('ZADD', key('due'), store.now + const.JOB_LOST_MS, student)
return 'true'
