-- The board's counts of reason codes.

local const = require('constants')
local store = require('store')
local key = store.key

local tally = {}

local function is_simulated(id)
  return string.sub(id, 1, #const.SIMULATED) == const.SIMULATED
end

-- The exercises whose boards show these codes. A student who names no exercise, or one that is not open,
-- as with last week's envelope, could have meant any that is.
function tally.boards(who, codes)
  local found, astray = {who.exercise}, who.exercise == ''
  for _, code in ipairs(codes) do astray = astray or code == 'exercise_id_mismatch' end
  if not astray or redis.call('HGET', key('exercise', who.exercise), 'open') == '1' then return found end
  for _, exercise in ipairs(redis.call('LRANGE', key('exercises'), 0, -1)) do
    if is_simulated(exercise) == is_simulated(who.student)
      and redis.call('HGET', key('exercise', exercise), 'open') == '1' then found[#found + 1] = exercise end
  end
  return found
end

function tally.add(who, codes)
  for _, exercise in ipairs(tally.boards(who, codes)) do
    for _, code in ipairs(exercise ~= '' and codes or {}) do
      redis.call('HINCRBY', key('codes', exercise), string.match(code, '^[^:]*'), 1)
    end
  end
end

return tally
