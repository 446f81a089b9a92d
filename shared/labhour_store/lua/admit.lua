-- Refuses a call, starts it, or tells it to wait. A waiter runs this `again` whenever it wakes, so all is
-- checked afresh at dispatch.

local budget = require('budget')
local const = require('constants')
local flight = require('flight')
local leases = require('leases')
local rate = require('rate')
local refusals = require('refusals')
local slots = require('slots')
local space = require('space')
local standing = require('standing')
local store = require('store')

local given = store.inputs(
  'id session again wants model prompt_tokens prompt_sha256 max_output? min_output upstream slots')

local held = given.again and leases.read(given.id)
local at = standing.of_session(given.session)

local function refuse(code, details)
  if held then leases.release(held) end
  return at and refusals.refuse(at.who, code, details) or cjson.encode({refused = code})
end

local function wait(state)
  local left = held.arrived + at.policy.queue_timeout_seconds * 1000 - store.now
  if left <= 0 then return refuse('queue_timeout') end
  held.state = state
  leases.write(held, const.WAITER_LASTS_MS)
  return cjson.encode({wait_ms = left})
end

if not at then return refuse('invalid_key') end
local student = at.who.student
if given.again and not held then return refuse('queue_timeout') end
if not held and space.is_short() then return space.REFUSAL end
if not held and rate.exceeded('calls', student, at.policy.calls_per_minute) then return refuse('too_many_calls') end
if at.ended then return refuse('exercise_closed') end
if at.record_full then return refuse('record_full') end

local class = redis.call('HMGET', store.key('class'), 'paused', 'fixture_only')
if class[1] == '1' then return refuse('class_paused') end
local backend = budget.backend(at, given, class[2] == '1')
if not backend then return refuse('live_not_allowed') end
if given.min_output > at.policy.max_output_tokens then
  return refuse('invalid_request', {max_output_tokens = at.policy.max_output_tokens})
end
local cap, spent, details = budget.output_cap(at, given, backend)
if not cap then return refuse(spent, details) end

local lease = held or {
  id = given.id, student = student, exercise = at.who.exercise, session = given.session, arrived = store.now,
  slots = given.slots, model = given.model, prompt_sha256 = given.prompt_sha256, prompt_tokens = given.prompt_tokens,
}
if lease.state ~= 'queued' then
  local place = flight.enter(lease, at)
  if not place then return refuse('in_flight_exceeded') end
  held = lease
  if place == 'behind' then return wait('behind') end
end

if backend == 'live' and lease.backend ~= 'live' then slots.join(lease) end
if backend ~= 'live' and lease.backend == 'live' then slots.leave(lease) end
lease.backend = backend
if backend == 'live' and not slots.held_by(lease) then return wait('queued') end
if cap < given.min_output then return refuse('budget_reserved') end

local timeout = store.count(at.session.timeout_seconds)
lease.state, lease.started, lease.t_queue_ms = 'running', store.now, store.now - lease.arrived
lease.held_tokens = given.prompt_tokens + cap
budget.reserve(lease)
leases.write(lease, timeout * 1000 + const.SETTLE_GRACE_MS)
redis.call('HDEL', store.key('refused'), student)
return cjson.encode({
  id = lease.id, backend = backend, lab = at.exercise.lab, student = student, session = given.session,
  max_output_tokens = cap, timeout_seconds = timeout, t_queue_ms = lease.t_queue_ms,
})
