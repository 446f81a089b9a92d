-- Keeps an episode's grade. Only a regrade replaces one. `changes` names a blob.

local ledger = require('ledger')
local store = require('store')
local key = store.key

local given = store.inputs('session regrade changes?')
local grade_json, event_json, latest_json = ARGV[2], ARGV[3], ARGV[4]

local name = key('episode', given.session)
local student, exercise, attempt, task, before =
  unpack(redis.call('HMGET', name, 'student', 'exercise', 'attempt', 'task', 'grade'))
if not student or before == grade_json or (before and not given.regrade) then return end

local who = {student = student, exercise = exercise, session = given.session, attempt = attempt or nil}
redis.call('HDEL', name, 'grade') -- first, so that a full Redis takes the rest
redis.call('HSET', name, 'grade', grade_json)
redis.call('HINCRBY', store.drawn_key(who), 'event_bytes', #grade_json)
ledger.record('episode', who, event_json)
if given.changes then
  redis.call('HSET', name, 'changes', given.changes)
  redis.call('SADD', key('blobs', exercise, student), given.changes)
end
if not before and latest_json ~= '' then redis.call('HSET', key('latest', exercise, student), task, latest_json) end
