-- uses: tally refusals standing leases budget
-- Refuses a call, starts it, or tells it to wait. A waiter runs this again whenever it wakes, so all is
-- checked afresh at dispatch.

local lease = given.again and read_lease(given.id)
local at = session_standing(given.session)

local function refuse(code, details)
  if lease then release(lease) end
  return at and refused(at.who, code, details) or cjson.encode({refused = code})
end

local function wait(state)
  local left = lease.arrived + at.policy.queue_timeout_seconds * 1000 - now
  if left <= 0 then return refuse('queue_timeout') end
  lease.state = state
  write_lease(lease, WAITER_LASTS_MS)
  return cjson.encode({wait_ms = left})
end

if not at then return refuse('invalid_key') end
local student = at.who.student
if given.again and not lease then return refuse('queue_timeout') end
if not lease and over_rate('calls', student, at.policy.calls_per_minute) then return refuse('too_many_calls') end
if at.ended then return refuse('exercise_closed') end
if at.record_full then return refuse('record_full') end

local class = redis.call('HMGET', key('class'), 'paused', 'fixture_only')
if class[1] == '1' then return refuse('class_paused') end
local backend = choose_backend(at, given, class[2] == '1')
if not backend then return refuse('live_not_allowed') end
if given.min_output > at.policy.max_output_tokens then
  return refuse('invalid_request', {max_output_tokens = at.policy.max_output_tokens})
end
local cap, spent, details = output_cap(at, given, backend)
if not cap then return refuse(spent, details) end

if not lease or lease.state == 'behind' then
  local behind = key('behind', student)
  local may_wait = at.policy.second_call == 'wait'
  local first = may_wait and redis.call('LINDEX', behind, 0)
  local full = redis.call('SCARD', key('flight', student)) >= count(at.session.max_in_flight)
  local blocked = full or (first and first ~= given.id)
  if blocked and (not may_wait or (not lease and redis.call('LLEN', behind) >= WAITING_CALLS)) then
    return refuse('in_flight_exceeded')
  end
  if not lease then
    lease = {
      id = given.id, student = student, exercise = at.who.exercise, session = given.session, arrived = now,
      slots = given.slots, model = given.model, prompt_sha256 = given.prompt_sha256,
      prompt_tokens = given.prompt_tokens,
    }
    if blocked then redis.call('RPUSH', behind, lease.id) end
  elseif not blocked then
    redis.call('LREM', behind, 1, lease.id)
    wake(redis.call('LINDEX', behind, 0))
  end
  if blocked then return wait('behind') end
  redis.call('SADD', key('flight', student), lease.id)
end

local was_live = lease.backend == 'live'
lease.backend = backend
if backend == 'live' then
  if not was_live then
    local free = redis.call('SCARD', key('slots')) < lease.slots and redis.call('LLEN', key('queue')) == 0
    redis.call(free and 'SADD' or 'RPUSH', key(free and 'slots' or 'queue'), lease.id)
  end
  if redis.call('SISMEMBER', key('slots'), lease.id) == 0 then return wait('queued') end
elseif was_live then
  give_up_slot(lease)
end
if cap < given.min_output then return refuse('budget_reserved') end

local timeout = count(at.session.timeout_seconds)
lease.state, lease.started, lease.t_queue_ms = 'running', now, now - lease.arrived
lease.held_tokens = given.prompt_tokens + cap
for _, name in ipairs(meter_keys(lease)) do
  redis.call('HINCRBY', name, 'held_turns', 1)
  redis.call('HINCRBY', name, 'held_tokens', lease.held_tokens)
end
write_lease(lease, timeout * 1000 + SETTLE_GRACE_MS)
redis.call('HDEL', key('refused'), student)
return cjson.encode({
  id = lease.id, backend = backend, lab = at.exercise.lab, student = student, session = given.session,
  max_output_tokens = cap, timeout_seconds = timeout, t_queue_ms = lease.t_queue_ms,
})
