-- The first refusal of a kind is stored at once. Its repeats are counted, and stored when the minute ends.

local ledger = require('ledger')
local store = require('store')
local tally = require('tally')
local key = store.key

local refusals = {}

function refusals.record(who, codes, data)
  local flood = cjson.encode({who.student, who.exercise, who.session or '', codes})
  if redis.call('ZADD', key('flood_ends'), 'NX', store.now + 60000, flood) == 1 then
    ledger.record('refusal', who, data or '{}', {codes = codes, count = 1})
    tally.add(who, codes)
  else
    redis.call('HINCRBY', key('floods'), flood, 1)
  end
  redis.call('HSET', key('refused'), who.student, cjson.encode(codes))
  redis.call('HSET', key('refused_in'), who.student, cjson.encode(tally.boards(who, codes)))
end

function refusals.flush(up_to)
  for _, flood in ipairs(redis.call('ZRANGEBYSCORE', key('flood_ends'), '-inf', up_to)) do
    redis.call('ZREM', key('flood_ends'), flood)
    local repeats = redis.call('HGET', key('floods'), flood)
    if repeats then
      redis.call('HDEL', key('floods'), flood)
      local of = cjson.decode(flood)
      local who = {student = of[1], exercise = of[2], session = of[3]}
      ledger.record('refusal', who, '{}', {codes = of[4], count = tonumber(repeats)})
    end
  end
end

-- Records a refusal, and gives the answer that `Connection.decide` raises.
-- Without a session where the student is flooding, so that many sessions make one count.
function refusals.refuse(who, code, details)
  local flooding = code == 'too_many_calls' or code == 'record_full'
  refusals.record(flooding and {student = who.student, exercise = who.exercise} or who, {code})
  return cjson.encode({refused = code, details = details})
end

return refusals
