-- Adds a call to an episode that has made `done` so far. If it has moved on or ended, the call never happened.
-- `blob` names the call's arguments and result, where the event cannot hold them.

local ledger = require('ledger')
local store = require('store')
local key = store.key

local given = store.inputs('session done head bytes blob?')
local event_json = ARGV[2]

local name = key('episode', given.session)
local student, exercise, attempt, calls, ended_at =
  unpack(redis.call('HMGET', name, 'student', 'exercise', 'attempt', 'calls', 'ended_at'))
if not student or ended_at or store.count(calls) ~= given.done then return 0 end

local who = {student = student, exercise = exercise, session = given.session, attempt = attempt or nil}
ledger.record('tool', who, event_json)
redis.call('HSET', name, 'calls', given.done + 1, 'head', given.head)
redis.call('HINCRBY', name, 'bytes', given.bytes)
if given.blob and redis.call('SADD', key('blobs', exercise, student), given.blob) == 1 then
  redis.call('HINCRBY', store.drawn_key(who), 'result_bytes', given.bytes)
end
return 1
