-- For each student in turn, when they last did something in an exercise, or 0. What staff or a grader did is not that.

local store = require('store')
local key = store.key

local given = store.inputs('exercise students')

local LOOKED_AT = 20
local OWN = {session = true, call = true, tool = true, refusal = true, submission = true, attempt = true}

local function last_active(student)
  local ids = redis.call('LRANGE', key('trail', given.exercise, student), -LOOKED_AT, -1)
  for place = #ids, 1, -1 do
    local entry = redis.call('XRANGE', key('ledger'), ids[place], ids[place])[1]
    if entry and OWN[entry[2][2]] then return tonumber(string.match(ids[place], '%d+')) end
  end
  return 0
end

local found = {}
for place, student in ipairs(given.students) do found[place] = last_active(student) end
return found
