local ledger = require('ledger')
local store = require('store')
local key = store.key

local sessions = {}

-- `at` is the student's standing, whose `who` names the new session. The envelope has passed its check.
function sessions.open(at, owner, envelope, event_json)
  local who = at.who
  redis.call('HSET', key('session', who.session), 'student', who.student, 'exercise', who.exercise,
    'epoch', at.exercise.epoch, 'owner', owner, 'max_turns', envelope.max_turns,
    'local_token_budget', envelope.local_token_budget, 'timeout_seconds', envelope.timeout_seconds,
    'max_in_flight', envelope.max_in_flight)
  redis.call('RPUSH', key('sessions', who.exercise, who.student), who.session)
  redis.call('HDEL', key('refused'), who.student)
  ledger.record('session', who, event_json)
end

return sessions
