-- One student's counters in one exercise, and how much of the trail they stand for, at one instant.

local leases = require('leases')
local store = require('store')
local key = store.key

local given = store.inputs('exercise student')

local found = {
  length = redis.call('LLEN', key('trail', given.exercise, given.student)),
  account = store.hash(store.account_key(given)), sessions = {}, episodes = {}, running = {}, submissions = {},
}
for _, id in ipairs(redis.call('LRANGE', key('sessions', given.exercise, given.student), 0, -1)) do
  found.sessions[id] = store.hash(key('session', id))
  local seed, calls, grade = unpack(redis.call('HMGET', key('episode', id), 'seed', 'calls', 'grade'))
  if seed or calls then found.episodes[id] = {seeded = seed ~= false, calls = store.count(calls), grade = grade} end
end
found.attempt_account = store.hash(key('attempt_account', given.exercise, given.student))
found.staff_account = store.hash(key('staff_account', given.exercise, given.student))
-- The course's cap and its staff are set by events that have no exercise and no student.
if given.exercise == '' and given.student == '' then found.course = store.hash(key('course_spend')) end
if found.course then found.staff = store.hash(key('staff')) end
found.override = redis.call('HGET', key('overrides', given.exercise), given.student)
found.comment = redis.call('HGET', key('comments', given.exercise), given.student)
found.line_comments = redis.call('HGET', key('line_comments', given.exercise), given.student)
found.marks = redis.call('HGET', key('marks', given.exercise), given.student)
found.appeal = redis.call('HGET', key('appeals', given.exercise), given.student)
for _, lease in ipairs(leases.all()) do
  if lease.state == 'running' and lease.student == given.student and lease.exercise == given.exercise then
    found.running[lease.id] = lease
  end
end
for _, id in ipairs(redis.call('LRANGE', key('submissions', given.exercise, given.student), 0, -1)) do
  found.submissions[id] = {
    verdict = redis.call('HGET', key('submission', id), 'verdict'), gradings = redis.call('LLEN', key('gradings', id)),
  }
end
return cjson.encode(found)
