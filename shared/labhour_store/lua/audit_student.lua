-- One student's counters in one exercise, and how much of the trail they stand for, at one instant.

local store = require('store')
local key = store.key

local given = store.inputs('exercise student')

local found = {
  length = redis.call('LLEN', key('trail', given.exercise, given.student)),
  account = store.hash(store.account_key(given)), sessions = {}, running = {}, submissions = {},
}
for _, id in ipairs(redis.call('LRANGE', key('sessions', given.exercise, given.student), 0, -1)) do
  found.sessions[id] = store.hash(key('session', id))
end
for _, id in ipairs(redis.call('SMEMBERS', key('flight', given.student))) do
  local lease = cjson.decode(redis.call('HGET', key('leases'), id) or '{}')
  if lease.state == 'running' and lease.exercise == given.exercise then found.running[id] = lease end
end
for _, id in ipairs(redis.call('LRANGE', key('submissions', given.exercise, given.student), 0, -1)) do
  found.submissions[id] = {
    verdict = redis.call('HGET', key('submission', id), 'verdict'), gradings = redis.call('LLEN', key('gradings', id)),
  }
end
return cjson.encode(found)
