-- Closes an episode to calls, and keeps how it ended. Only the first ending counts.
local store = require('store')
local key = store.key

local given = store.inputs('session')
local ending_json = ARGV[2]

local name = key('episode', given.session)
local student, exercise, attempt, ended_at = unpack(redis.call('HMGET', name, 'student', 'exercise', 'attempt', 'ended_at'))
if not student or ended_at then return end

redis.call('ZREM', key('running'), given.session)
redis.call('HSET', key('session', given.session), 'closed', 1)
redis.call('HSET', name, 'ended_at', store.now, 'end', ending_json, 'last', redis.call('LLEN', key('trail', exercise, student)))
redis.call('HINCRBY', store.drawn_key({student = student, exercise = exercise, attempt = attempt or nil}),
  'event_bytes', #ending_json)
