-- Ends one attempt, or else those that have been idle for too long. Returns the students who need a job.

local attempts = require('attempts')
local store = require('store')
local key = store.key

local given = store.inputs('id?')

local students = {}
for _, id in ipairs(given.id and {given.id} or redis.call('ZRANGEBYSCORE', key('attempt_ends'), '-inf', store.now)) do
  local open, touched_at = unpack(redis.call('HMGET', key('attempt', id), 'open', 'touched_at'))
  students[#students + 1] = attempts.finish(id)
  if open and touched_at and store.count(redis.call('GET', key('outage_at'))) > tonumber(touched_at) then
    redis.call('HSET', key('attempt', id), 'interrupted', 1)
  end
end
return students
