-- A session's counters. With `close`, they are its last.

local flight = require('flight')
local standing = require('standing')
local store = require('store')
local key = store.key

local given = store.inputs('session close?')

local at = standing.of_session(given.session)
if not at then return cjson.encode({refused = 'invalid_key'}) end
if given.close then
  redis.call('HSET', key('session', given.session), 'closed', 1)
elseif at.ended then
  return cjson.encode({refused = 'exercise_closed'})
end
local turns, tokens = store.count(at.session.turns) + store.count(at.session.held_turns), store.count(at.session.tokens)
return cjson.encode({
  lab = at.exercise.lab, turns_used = turns, turns_left = at.session.max_turns - turns,
  tokens_used = tokens, tokens_left = math.max(at.session.local_token_budget - tokens, 0),
  in_flight = redis.call('SCARD', key('flight', flight.lane(at))),
})
