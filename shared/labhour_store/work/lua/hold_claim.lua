-- Keeps a hold for `ms` more. With `release` it is given up, and the sweep adds a job after that time unless one
-- has come. Since this job did not die, tries count afresh. With `slow`, only slow workers take the submission.

local store = require('store')
local key = store.key

local given = store.inputs('line student token submission tries ms release? slow?')

local due, holds, name = key(given.line .. 'due'), key(given.line .. 'claims'), key('submission', given.submission)
if redis.call('HGET', holds, given.student) ~= given.token then return end
redis.call('ZREM', due, given.student)
redis.call('ZADD', due, store.now + given.ms, given.student)
if given.release then
  redis.call('HDEL', holds, given.student)
  redis.call('HDEL', name, given.line .. 'attempts')
end
if given.slow then redis.call('HSET', name, 'slow', 1) end
