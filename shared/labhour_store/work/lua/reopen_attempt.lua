-- Makes some of an attempt's episodes due again. `slots` gives the session that each must still have.
-- With `afresh`, all that the attempt has done is set aside, and it draws new seeds.

local attempts = require('attempts')
local store = require('store')
local key = store.key

local given = store.inputs('id slots afresh')

local name, submission = key('attempt', given.id), key('submission', given.id)
local attempt = store.hash(name)
local being_graded = not attempt.open and redis.call('HEXISTS', submission, 'pending') == 1
if being_graded or (given.afresh and attempt.open) then return cjson.encode({refused = 'attempt_running'}) end
if attempt.ran_on == 'laptop' and redis.call('HGET', key('class'), 'paused') == '1' then
  return cjson.encode({refused = 'class_paused'})
end

if given.afresh then
  redis.call('DEL', name)
  redis.call('HSET', name, 'student', attempt.student, 'exercise', attempt.exercise, 'ran_on', attempt.ran_on)
end
for slot, session in pairs(given.slots) do
  if attempt['session:' .. slot] == session then redis.call('HSET', name, 'again:' .. slot, 1) end
end
redis.call('HDEL', name, 'interrupted')
redis.call('HSET', name, 'open', 1)
redis.call('HSET', submission, 'pending', 1)
attempts.touch(given.id)
