-- Only the claim's holder may give the verdict, so a grading has exactly one. `verdict_json` is the whole
-- verdict, and `summary_json` its summary for the ledger. Returns 1 if the student has more to be graded.

local const = require('constants')
local ledger = require('ledger')
local store = require('store')
local tally = require('tally')
local key = store.key

local given = store.inputs('line student token submission tries verdict codes awaits_sandbox')
local verdict_json, summary_json = ARGV[2], ARGV[3]

local student, id = given.student, given.submission
local name = key('submission', id)
if redis.call('HGET', key('claims'), student) ~= given.token then
  -- This job was given up for dead, and had only stalled. Such a try does not count.
  if store.count(redis.call('HGET', name, 'attempts')) > 0 then redis.call('HINCRBY', name, 'attempts', -1) end
  return 0
end
redis.call('HDEL', key('claims'), student)
redis.call('LPOP', key('todo', student))

local who = {student = student, exercise = redis.call('HGET', name, 'exercise')}
redis.call('HDEL', name, 'pending', 'attempts', 'slow')
local before, grading = redis.call('HGET', name, 'verdict'), nil
if given.verdict == 'error' and (before == 'pass' or before == 'fail') then
  redis.call('HSET', name, 'regrade_error', cjson.encode(cjson.decode(verdict_json).findings[1]))
else
  redis.call('HSET', name, 'verdict', given.verdict, 'summary', summary_json)
  grading = redis.call('RPUSH', key('gradings', id), store.now .. ' ' .. verdict_json)
  ledger.record('verdict', who, summary_json, {submission = id, grading = grading})
end
-- A patch that a healthy sandbox never answers for would otherwise be graded again for ever.
if given.awaits_sandbox and redis.call('HINCRBY', name, 'sandbox_misses', 1) <= const.SANDBOX_RETRIES then
  redis.call('SADD', key('awaiting_sandbox'), id)
else
  redis.call('HDEL', name, 'sandbox_misses')
end
if grading == 1 then
  redis.call('HINCRBY', store.account_key(who), 'packet_bytes', #verdict_json + #summary_json)
  tally.add(who, given.codes)
end

local own, passed = redis.call('LRANGE', key('submissions', who.exercise, student), 0, -1), false
for i = #own, 1, -1 do
  passed = passed or redis.call('HGET', key('submission', own[i]), 'verdict') == 'pass'
end
redis.call(passed and 'SADD' or 'SREM', key('passed', who.exercise), student)
if passed then
  redis.call('HDEL', key('failing', who.exercise), student)
elseif grading then
  redis.call('HSET', key('failing', who.exercise), student, cjson.encode(given.codes))
end

if redis.call('EXISTS', key('todo', student)) == 0 then
  redis.call('ZREM', key('due'), student)
  return 0
end
redis.call('ZADD', key('due'), store.now + const.JOB_LOST_MS, student)
return 1
