-- The session may have closed since the call was admitted. The call is recorded all the same.

local const = require('constants')
local ledger = require('ledger')
local store = require('store')
local key = store.key

local given = store.inputs('session t_execute_ms')
local event_json = ARGV[2]

local name = key('session', given.session)
local student, exercise, generate_ms = unpack(redis.call('HMGET', name, 'student', 'exercise', 'last_generate_ms'))
if not student then return end
redis.call('HDEL', name, 'last_generate_ms')
ledger.record('tool', {student = student, exercise = exercise, session = given.session}, event_json)
if generate_ms then
  redis.call('LPUSH', key('clocks', exercise), cjson.encode({tonumber(generate_ms), given.t_execute_ms}))
  redis.call('LTRIM', key('clocks', exercise), 0, const.BOARD_POINTS - 1)
end
