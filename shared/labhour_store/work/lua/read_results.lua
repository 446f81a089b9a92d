-- One exercise's column of the gradebook, as of one instant. For each student in turn: their closing time,
-- and what their team handed in, each as the fields of results.py's Result.

local store = require('store')
local window = require('window')
local key, null = store.key, cjson.null

local given = store.inputs('exercise students')

local SCORES = {pass = 1, fail = 0}  -- format 1 stored none
local prefix = key('submissions', given.exercise, '')

-- An attempt at a world lab fails on its checks, not at a gate.
local function failed_gates(summary, is_attempt)
  if summary.verdict ~= 'fail' then return null end
  if summary.failed_gates and summary.failed_gates[1] then return summary.failed_gates end
  return is_attempt and null or {'unnamed'}
end

local function add_results(results, author)
  for _, id in ipairs(redis.call('LRANGE', prefix .. author, 0, -1)) do
    local fields = redis.call('HMGET', 'lh:submission:' .. id, 'submitted_at', 'summary', 'ran_on')
    local summary = fields[2] and cjson.decode(fields[2]) or {}
    local score = type(summary.score) == 'number' and summary.score or SCORES[summary.verdict]
    results[#results + 1] = {
      tonumber(fields[1]), id, author, summary.verdict or null, score or null, summary.evidence or null,
      failed_gates(summary, fields[3]),
    }
  end
end

local times, found = window.times(given.exercise, store.hash(key('exercise', given.exercise))), {}
local teams = store.hash(key('teams', given.exercise))
for place, student in ipairs(given.students) do
  local team, results = teams[student] and cjson.decode(teams[student]) or {student}, {}
  for _, member in ipairs(team) do add_results(results, member) end
  local _, closes = window.of(times, student, team)
  found[place] = {window.for_json(closes), results}
end
return cjson.encode(found)
