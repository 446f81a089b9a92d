-- Every rule about what a call may draw. `at` is a session's standing.

local store = require('store')
local count = store.count

local budget = {}

-- Nil if the call names `live` and may not have it.
function budget.backend(at, ask, fixture_only)
  if fixture_only or ask.wants == 'fixture' then return 'fixture' end
  local allowed = at.policy.live == 'all' or (at.policy.live == 'volunteers' and at.account.volunteer == '1')
  if allowed and ask.upstream then return 'live' end
  return ask.wants ~= 'live' and 'fixture' or nil
end

local function meters(at, backend)
  local found = {{
    used = at.session, turns = count(at.session.max_turns), tokens = count(at.session.local_token_budget),
    no_turns = 'turns_exhausted', no_tokens = 'token_budget_exhausted',
  }}
  if backend == 'live' then
    found[2] = {
      used = at.account,
      turns = at.policy.allowance.turns + count(at.account.extra_turns),
      tokens = at.policy.allowance.tokens + count(at.account.extra_tokens),
      no_turns = 'allowance_exhausted', no_tokens = 'allowance_exhausted',
    }
    found[3] = {
      used = store.hash(store.key('spend', at.who.exercise)), turns = math.huge, tokens = at.policy.class_tokens,
      no_tokens = 'class_budget_exhausted',
    }
  end
  return found
end

-- The output cap that fits beside other calls' reservations, which may be too small to use.
-- Or nil, a code and details, if the call would not fit even alone.
function budget.output_cap(at, ask, backend)
  local cap = math.min(ask.max_output or math.huge, at.policy.max_output_tokens)
  for _, meter in ipairs(meters(at, backend)) do
    local left = meter.tokens - count(meter.used.tokens)
    if count(meter.used.turns) + count(meter.used.held_turns) >= meter.turns then
      return nil, meter.no_turns, {turns_left = 0}
    end
    if left < ask.prompt_tokens + ask.min_output then
      return nil, meter.no_tokens, {tokens_left = math.max(left, 0), prompt_tokens = ask.prompt_tokens}
    end
    cap = math.min(cap, left - count(meter.used.held_tokens) - ask.prompt_tokens)
  end
  return cap
end

-- The hashes that a call is counted in: its session's and, if it is live, its student's and its class's.
local function meter_keys(lease)
  local session = store.key('session', lease.session)
  if lease.backend ~= 'live' then return {session} end
  return {session, store.account_key(lease), store.key('spend', lease.exercise)}
end

function budget.reserve(lease)
  for _, name in ipairs(meter_keys(lease)) do
    redis.call('HINCRBY', name, 'held_turns', 1)
    redis.call('HINCRBY', name, 'held_tokens', lease.held_tokens)
  end
end

function budget.charge(lease, ending)
  for place, name in ipairs(meter_keys(lease)) do
    redis.call('HINCRBY', name, 'held_turns', -1)
    redis.call('HINCRBY', name, 'held_tokens', -lease.held_tokens)
    redis.call('HINCRBY', name, 'tokens', ending.tokens)
    if place == 1 or ending.produced then redis.call('HINCRBY', name, 'turns', 1) end
  end
end

return budget
