-- For each student in turn, when the exercise opens and closes.

local store = require('store')
local window = require('window')

local given = store.inputs('exercise students')

local times, found = window.times(given.exercise, store.hash(store.key('exercise', given.exercise))), {}
for place, student in ipairs(given.students) do
  local opens, closes = window.of(times, student)
  found[place] = {window.for_json(opens), window.for_json(closes)}
end
return cjson.encode(found)
