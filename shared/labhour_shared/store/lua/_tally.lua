-- The board's counts of reason codes.

local function is_simulated(id)
  return string.sub(id, 1, #SIMULATED) == SIMULATED
end

-- A refusal that names no exercise, as for a stale id, is counted in each that the student could have meant.
local function tally(who, codes)
  local exercises = who.exercise == '' and redis.call('LRANGE', key('exercises'), 0, -1) or {who.exercise}
  for _, exercise in ipairs(exercises) do
    local meant = exercise == who.exercise or (is_simulated(exercise) == is_simulated(who.student)
      and redis.call('HGET', key('exercise', exercise), 'open') == '1')
    for _, code in ipairs(meant and codes or {}) do
      redis.call('HINCRBY', key('codes', exercise), string.match(code, '^[^:]*'), 1)
    end
  end
end
