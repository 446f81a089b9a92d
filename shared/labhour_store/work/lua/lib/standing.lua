-- What the store knows of one student in one exercise, and of one session.

local const = require('constants')
local store = require('store')
local window = require('window')
local count, key = store.count, store.key

local standing = {}

function standing.of_student(who)
  local exercise, account = store.settings(key('exercise', who.exercise)), store.hash(store.account_key(who))
  if not exercise.lab then return nil end
  local policy = store.decoded(exercise.policy)
  local early, overdue = window.outside(who, exercise, policy)
  -- An instructor who allows more calls a minute expects a longer record.
  local room = const.STORED_EVENT_BYTES * math.max(1, policy.calls_per_minute / const.USUAL_CALLS_PER_MINUTE)
  local drawn = who.attempt and store.hash(store.drawn_key(who)) or account
  return {
    who = who, exercise = exercise, account = account, drawn = drawn, policy = policy,
    early = early, ended = exercise.open ~= '1' or early or overdue,
    record_used = math.max(count(drawn.event_bytes) / room, count(drawn.result_bytes) / const.STORED_RESULT_BYTES),
    record_full = count(drawn.event_bytes) > room or count(drawn.result_bytes) > const.STORED_RESULT_BYTES,
  }
end

-- Nil for a session that was closed, or whose student's key has since been revoked or reissued.
-- One that the server opened was shown no key, and has limits of its own on what it stores. It outlasts the
-- exercise's closing, as one in an attempt does.
function standing.of_session(id)
  local session = store.hash(key('session', id))
  if not session.student or session.closed then return nil end
  if session.ran_on ~= 'server' and not redis.call('HGET', key('keys'), session.owner) then return nil end
  local found = standing.of_student(
    {student = session.student, exercise = session.exercise, session = id, attempt = session.attempt})
  if not found then return nil end
  found.session = session
  found.ended = not (session.attempt or session.ran_on) and (found.ended or session.epoch ~= found.exercise.epoch)
  found.record_full = found.record_full and session.ran_on ~= 'server'
  return found
end

return standing
