-- Every rule about what a call may draw: turns, tokens and money. `at` is a session's standing.
-- Money is counted in whole nanodollars, and a `price` is in nanodollars for one token.

local const = require('constants')
local store = require('store')
local count, key = store.count, store.key

local budget = {}

-- The estimate of a prompt may be as little as this share of its true count.
local LEAST_ESTIMATE = 0.75

-- The millionth forgives a float's last digit.
local function rounded_up(exact)
  return math.min(math.max(math.ceil(exact - 1e-6), 0), const.MOST_NANODOLLARS_A_CALL)
end

-- What a live call costs. A long prompt puts all of it in a tier. A lease of 0.2 has no rate for an hour.
function budget.cost(price, used)
  local rates = price
  for _, tier in ipairs(price.tiers or {}) do
    if used.input_tokens > tier.above then rates = tier end
  end
  local cached = math.min(count(used.cached_tokens), used.input_tokens)
  local written = math.min(count(used.cache_write_tokens), used.input_tokens - cached)
  local for_an_hour = math.min(count(used.cache_write_1h_tokens), written)
  return rounded_up((used.input_tokens - cached - written) * rates.input + cached * rates.cached_input
    + (written - for_an_hour) * rates.cache_write + for_an_hour * count(rates.cache_write_1h)
    + count(used.output_tokens) * rates.output)
end

-- The highest rates at which a call could be billed for its prompt and for its output.
local function dearest_rates(price, prompt_tokens)
  local input, output = price.dearest_input or price.input, price.output
  for _, tier in ipairs(price.tiers or {}) do
    if prompt_tokens > tier.above * LEAST_ESTIMATE then
      input, output = math.max(input, tier.dearest_input), math.max(output, tier.output)
    end
  end
  return input, output
end

-- The most that a call can cost, whatever upstream does with its cache.
local function dearest(price, prompt_tokens, cap)
  local input, output = dearest_rates(price, prompt_tokens)
  return rounded_up(prompt_tokens * input + cap * output)
end

-- A policy's dollars, which are 'none' or absent where there is no cap.
local function nanodollars(dollars, extra)
  return type(dollars) == 'number' and math.floor(dollars * 1e9 + 0.5) + count(extra) or nil
end

-- The part of an exercise's caps that is open to calls outside attempts. Nil for a call that has them whole.
local function practice_meter(at)
  local share = at.policy.practice_share or 1
  if share >= 1 or at.who.attempt then return nil end
  local money = nanodollars(at.policy.class_dollars)
  return {
    used = store.hash(key('spend', at.who.exercise)), tokens = math.floor(at.policy.class_tokens * share),
    nanodollars = money and math.floor(money * share), spent = 'practice_budget_exhausted',
  }
end

-- Each has what is `used`, its limits, and the codes for reaching them. A limit that is nil is none.
local function meters(at, live)
  local session = {
    used = at.session, turns = count(at.session.max_turns), tokens = count(at.session.local_token_budget),
    no_turns = 'turns_exhausted', spent = 'token_budget_exhausted',
  }
  if not live then return {session} end
  local allowance, granted, course = at.policy.allowance, at.account, store.hash(key('course_spend'))
  return {session, store.is_for_staff(at.who) and {} or {
    used = at.drawn, turns = allowance.turns + count(granted.extra_turns),
    tokens = allowance.tokens + count(granted.extra_tokens),
    nanodollars = nanodollars(allowance.dollars, granted.extra_nanodollars),
    no_turns = 'allowance_exhausted', spent = 'allowance_exhausted',
  }, {
    used = store.hash(key('spend', at.who.exercise)), tokens = at.policy.class_tokens,
    nanodollars = nanodollars(at.policy.class_dollars), spent = 'class_budget_exhausted',
  }, {
    used = course, nanodollars = tonumber(course.cap_nanodollars), spent = 'course_budget_exhausted',
  }, practice_meter(at)}
end

-- The output tokens that `money` buys after the prompt. Negative if it does not buy the prompt.
local function output_bought(money, price, prompt_tokens)
  local over = money - dearest(price, prompt_tokens, 0)
  if over < 0 then return -1 end
  local _, output = dearest_rates(price, prompt_tokens)
  return output > 0 and math.floor(over / output) or math.huge
end

-- The output cap that fits beside other calls' reservations, which may be too small to use.
-- Or nil, a code and details, if the call would not fit even alone. `model` is nil for the fixture.
function budget.output_cap(at, ask, model)
  local cap = math.min(ask.max_output or math.huge, at.policy.max_output_tokens)
  for _, meter in ipairs(meters(at, model ~= nil)) do
    local used = meter.used
    if ask.kind == 'chat' and meter.turns and count(used.turns) + count(used.held_turns) >= meter.turns then
      return nil, meter.no_turns, {turns_left = 0}
    end
    if meter.tokens then
      local left = meter.tokens - count(used.tokens)
      if left < ask.prompt_tokens + ask.min_output then
        return nil, meter.spent, {tokens_left = math.max(left, 0), prompt_tokens = ask.prompt_tokens}
      end
      cap = math.min(cap, left - count(used.held_tokens) - ask.prompt_tokens)
    end
    if meter.nanodollars then
      if not model.price then return nil, 'model_unpriced' end
      local left = meter.nanodollars - count(used.nanodollars)
      if output_bought(left, model.price, ask.prompt_tokens) < ask.min_output then
        return nil, meter.spent, {dollars_left = math.max(left, 0) / 1e9, prompt_tokens = ask.prompt_tokens}
      end
      cap = math.min(cap, output_bought(left - count(used.held_nanodollars), model.price, ask.prompt_tokens))
    end
  end
  return cap
end

local function add(name, field, amount)
  if amount ~= 0 then redis.call('HINCRBY', name, field, amount) end
end

-- The hashes that a live call is counted in, beside its session's.
local function live_meters(lease)
  if lease.backend ~= 'live' then return {} end
  return {store.drawn_key(lease), key('spend', lease.exercise)}
end

local function hold(lease, sign)
  local turns, money = lease.embeddings and 0 or sign, sign * count(lease.held_nanodollars)
  add(key('session', lease.session), 'held_turns', turns)
  add(key('session', lease.session), 'held_tokens', sign * lease.held_tokens)
  for _, name in ipairs(live_meters(lease)) do
    add(name, 'held_turns', turns)
    add(name, 'held_tokens', sign * lease.held_tokens)
    add(name, 'held_nanodollars', money)
  end
  add(key('course_spend'), 'held_nanodollars', money)
end

function budget.reserve(lease, cap)
  lease.held_tokens = lease.prompt_tokens + cap
  lease.held_nanodollars = lease.price and dearest(lease.price, lease.prompt_tokens, cap) or 0
  hold(lease, 1)
end

function budget.give_back(lease)
  hold(lease, -1)
end

local function unless_0(number)
  return count(number) > 0 and number or nil
end

-- What a call is charged, and the part of that which the student's allowance pays. One that upstream may bill
-- for and has not counted is charged the most that it could cost.
local function owed(lease, ending)
  if not lease.price then return 0, 0 end
  local seen = budget.cost(lease.price, ending)
  local money = seen
  if ending.uncounted then
    local prompt, cap = lease.prompt_tokens, lease.held_tokens - lease.prompt_tokens
    local most = dearest(lease.price, math.max(ending.input_tokens, prompt), math.max(ending.output_tokens, cap))
    money = math.max(most, seen)
  end
  if ending.blame == 'request' then return money, money end
  return money, ending.blame and 0 or seen
end

-- Charges what `ending` used, and returns the fields that say so in the call's event.
function budget.charge(lease, ending)
  local live, tokens = lease.backend == 'live', ending.input_tokens + ending.output_tokens
  local turn = not (lease.embeddings or ending.spared)
  local allowance_turn = live and turn and ending.produced
  local money, own = owed(lease, ending)
  local is_bound = ending.uncounted and money > 0 or nil
  add(key('session', lease.session), 'turns', turn and 1 or 0)
  add(key('session', lease.session), 'tokens', tokens)
  for _, name in ipairs(live_meters(lease)) do
    add(name, 'turns', allowance_turn and 1 or 0)
    add(name, 'tokens', tokens)
    add(name, 'nanodollars', own)
  end
  -- The rest is in the class's meter and in no account, like what an erased student drew.
  add(key('spend', lease.exercise), 'nanodollars', money - own)
  add(key('spend', lease.exercise), 'removed_nanodollars', money - own)
  add(key('course_spend'), 'nanodollars', money)
  if lease.live_model then
    local bill = {
      calls = 1, input_tokens = ending.input_tokens, output_tokens = ending.output_tokens,
      cached_tokens = ending.cached_tokens, nanodollars = money, unpriced_tokens = lease.price and 0 or tokens,
      bound_nanodollars = is_bound and money or 0,
    }
    for what, amount in pairs(bill) do
      add(store.account_key(lease), 'model:' .. lease.live_model .. ':' .. what, amount)
    end
  end
  return {
    tokens = tokens, input_tokens = ending.input_tokens, output_tokens = ending.output_tokens,
    cached_tokens = ending.cached_tokens, dollars = live and not lease.price and cjson.null or money / 1e9,
    session_turn = turn, allowance_turn = allowance_turn, upper_bound = is_bound,
    allowance_dollars = own ~= money and own / 1e9 or nil, cache_write_tokens = unless_0(ending.cache_write_tokens),
    cache_write_1h_tokens = unless_0(ending.cache_write_1h_tokens),
  }
end

return budget
