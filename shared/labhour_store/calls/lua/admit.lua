-- Refuses a call, starts it, or tells it to wait. A waiter runs this `again` whenever it wakes, so all is
-- checked afresh at dispatch. `offered_json` is the live models, as models.lua takes them.

local budget = require('budget')
local const = require('constants')
local faults = require('faults')
local flight = require('flight')
local leases = require('leases')
local models = require('models')
local rate = require('rate')
local refusals = require('refusals')
local slots = require('slots')
local space = require('space')
local standing = require('standing')
local store = require('store')

local given = store.inputs('id session again kind wants model prompt_tokens prompt_sha256 max_output? min_output')
local offered_json = ARGV[2]

local held = given.again and leases.read(given.id)
local at = standing.of_session(given.session)

-- The refusals that are the stack's doing. A call can also wait behind, or lack what is reserved by, its own.
local OURS = {
  class_paused = 'The instructor paused the room', model_unpriced = 'The model had no price',
  class_budget_exhausted = "The class's budget was spent", course_budget_exhausted = "The course's budget was spent",
  queue_timeout = 'A call waited too long for its turn', budget_reserved = "The class's budget was reserved",
  live_not_allowed = 'No live model was open to you', practice_budget_exhausted = "The class's budget for practice was spent",
}
local function is_own_doing(code)
  return code == 'queue_timeout' and held and held.state == 'behind'
    or code == 'budget_reserved' and redis.call('SCARD', store.key('flight', flight.lane(at))) > 1
    or code == 'live_not_allowed' and at.policy.scripted ~= false and at.session.graded_on ~= 'live'
end

-- A graded episode that a cap cuts short uses no try, and no other begins until a cap is changed.
local function note_unpaid(code)
  local spent = code == 'class_budget_exhausted' or code == 'course_budget_exhausted'
  if spent or code == 'budget_reserved' then redis.call('HSET', store.key('session', given.session), 'unpaid', 1) end
  if spent then redis.call('HSETNX', store.key('exercise', at.who.exercise), 'attempts_held', code) end
end

local function refuse(code, details)
  if at and OURS[code] and not is_own_doing(code) then
    faults.interrupt(given.session, OURS[code])
    if at.who.attempt then note_unpaid(code) end
  end
  if held then leases.release(held) end
  return at and refusals.refuse(at.who, code, details) or cjson.encode({refused = code})
end

local function wait(state, at_most_ms)
  local left = held.arrived + at.policy.queue_timeout_seconds * 1000 - store.now
  if left <= 0 then return refuse('queue_timeout') end
  held.state = state
  leases.write(held, const.WAITER_LASTS_MS)
  return cjson.encode({wait_ms = math.min(left, at_most_ms or left)})
end

if not at then return refuse('invalid_key') end
local student, lane = at.who.student, flight.lane(at)
if given.again and not held then return refuse('queue_timeout') end
if not held and space.is_short() then return space.REFUSAL end
if not held and rate.exceeded('calls', lane, at.policy.calls_per_minute) then return refuse('too_many_calls') end
if at.ended then return refuse('exercise_closed') end
if at.record_full then return refuse('record_full') end

local class = store.settings(store.key('class'))
if class.paused == '1' then return refuse('class_paused') end
local model, barred, allowed = models.choose(at, given, store.decoded(offered_json), class.fixture_only == '1')
if barred then return refuse(barred, allowed) end
if given.min_output > at.policy.max_output_tokens then
  return refuse('invalid_request', {max_output_tokens = at.policy.max_output_tokens})
end
local cap, spent, details = budget.output_cap(at, given, model)
if not cap then return refuse(spent, details) end

local lease = held or {
  id = given.id, student = student, lane = lane, exercise = at.who.exercise, session = given.session,
  attempt = at.who.attempt, arrived = store.now, embeddings = given.kind == 'embeddings' or nil,
  model = given.model, prompt_sha256 = given.prompt_sha256, prompt_tokens = given.prompt_tokens,
}
if lease.state ~= 'queued' then
  local place = flight.enter(lease, at)
  if not place then return refuse('in_flight_exceeded') end
  held = lease
  if place == 'behind' then return wait('behind') end
end

-- While it waited, the instructor may have sent it to another upstream, or to the fixture.
local upstream = model and model.upstream
if lease.backend == 'live' and lease.upstream ~= upstream then slots.leave(lease) end
local joins = model and lease.upstream ~= upstream
lease.backend, lease.upstream, lease.slots = model and 'live' or 'fixture', upstream, model and model.slots
lease.live_model, lease.price = model and model.name, model and model.price
if joins then slots.join(lease) end
lease.joined = lease.joined or (model and store.now)
if model and not slots.held_by(lease) then return wait('queued') end
local hold_ms = model and slots.hold_left_ms(upstream) or 0
if hold_ms > 0 then return wait('queued', hold_ms) end
if cap < given.min_output then return refuse('budget_reserved') end

local timeout = store.count(at.session.timeout_seconds)
lease.state, lease.started, lease.t_queue_ms = 'running', store.now, store.now - lease.arrived
budget.reserve(lease, cap)
leases.write(lease, timeout * 1000 + const.SETTLE_GRACE_MS)
redis.call('HDEL', store.key('refused'), student)
return cjson.encode({
  id = lease.id, backend = lease.backend, model = lease.live_model, lab = at.exercise.lab, student = student,
  exercise = lease.exercise, session = given.session, episode = at.session.task ~= nil,
  max_output_tokens = cap, timeout_seconds = timeout, t_queue_ms = lease.t_queue_ms,
  record = at.policy.record == 'full', attempt = lease.attempt ~= nil,
})
