-- What the store knows of one student in one exercise, and of one session.

local function standing(who)
  local exercise, account = hash(key('exercise', who.exercise)), hash(account_key(who))
  if not exercise.lab then return nil end
  local policy = cjson.decode(exercise.policy)
  local closing = exercise.closes_at and exercise.closes_at + count(account.extension_minutes) * 60000
  -- An instructor who allows more calls a minute expects a longer record.
  local room = STORED_EVENT_BYTES * math.max(1, policy.calls_per_minute / USUAL_CALLS_PER_MINUTE)
  return {
    who = who, exercise = exercise, account = account, policy = policy,
    ended = exercise.open ~= '1' or (closing ~= nil and now > closing),
    record_full = count(account.event_bytes) > room,
  }
end

-- Nil for a session that was closed, or whose student's key has since been revoked or reissued.
local function session_standing(id)
  local session = hash(key('session', id))
  if not session.student or session.closed or not redis.call('HGET', key('keys'), session.owner) then
    return nil
  end
  local found = standing({student = session.student, exercise = session.exercise, session = id})
  if not found then return nil end
  found.session = session
  found.ended = found.ended or session.epoch ~= found.exercise.epoch
  return found
end
