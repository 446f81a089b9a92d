-- uses: standing
-- A session's counters. With `close`, they are its last.

local at = session_standing(given.session)
if not at then return cjson.encode({refused = 'invalid_key'}) end
if given.close then
  redis.call('HSET', key('session', given.session), 'closed', 1)
elseif at.ended then
  return cjson.encode({refused = 'exercise_closed'})
end
local turns, tokens = count(at.session.turns) + count(at.session.held_turns), count(at.session.tokens)
return cjson.encode({
  lab = at.exercise.lab, turns_used = turns, turns_left = at.session.max_turns - turns,
  tokens_used = tokens, tokens_left = math.max(at.session.local_token_budget - tokens, 0),
  in_flight = redis.call('SCARD', key('flight', at.who.student)),
})
