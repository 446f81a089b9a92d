-- One exercise's column of the gradebook, as of one instant. For each student in turn: their closing time, their
-- team's choice, and what their team handed in or has from earlier teams, each as the fields of results.py's Result.

local store = require('store')
local window = require('window')
local key, null = store.key, cjson.null

local given = store.inputs('exercise students')

local SCORES = {pass = 1, fail = 0}  -- format 1 stored none
local prefix, exercise = key('submissions', given.exercise, ''), store.hash(key('exercise', given.exercise))

-- An attempt at a world lab fails on its checks, not at a gate.
local function failed_gates(summary, is_attempt)
  if summary.verdict ~= 'fail' then return null end
  if summary.failed_gates and summary.failed_gates[1] then return summary.failed_gates end
  return is_attempt and null or {'unnamed'}
end

local function upload(id, ran_on, is_kept, figures)
  if ran_on == 'laptop' then return null end
  if exercise.hidden ~= '1' or not ran_on then return exercise.rubric and {null, is_kept} or null end
  local is_run, summary = unpack(redis.call('HMGET', key('submission', 'final-' .. id), 'student', 'summary'))
  local final, public = summary and cjson.decode(summary) or {}, figures and cjson.decode(figures)
  return {type(public) == 'table' and public[1] or null, is_kept, is_run ~= false, final.verdict or null, final.score or null}
end

local function result(id, closes)
  local fields =
    redis.call('HMGET', 'lh:submission:' .. id, 'submitted_at', 'summary', 'ran_on', 'student', 'purpose', 'figures')
  if fields[5] and fields[5] ~= 'kept' then return nil end
  local summary = fields[2] and cjson.decode(fields[2]) or {}
  local score = type(summary.score) == 'number' and summary.score or SCORES[summary.verdict]
  return fields[1] and {
    tonumber(fields[1]), id, fields[4], summary.verdict or null, score or null, summary.evidence or null,
    failed_gates(summary, fields[3]), closes, upload(id, fields[3], fields[5] == 'kept', fields[6]),
  } or nil
end

local function results_of(team)
  local kept, results = {}, {}
  for _, member in ipairs(team) do
    for id, closes in pairs(store.hash(key('credits', given.exercise, member))) do
      kept[id] = math.max(kept[id] or 0, tonumber(closes))
    end
  end
  for _, member in ipairs(team) do
    for _, id in ipairs(redis.call('LRANGE', prefix .. member, 0, -1)) do
      results[#results + 1] = result(id, kept[id] or 0)
      kept[id] = nil
    end
  end
  for id, closes in pairs(kept) do results[#results + 1] = result(id, closes) end
  return results
end

local choices = store.hash(key('choices', given.exercise))

local function choice_of(team)
  local latest, chosen = 0, null
  for _, member in ipairs(team) do
    local at, id = string.match(choices[member] or '0 ', '(%d+) (.*)')
    if tonumber(at) > latest then latest, chosen = tonumber(at), id end
  end
  return chosen
end

local times, found = window.times(given.exercise, exercise), {}
local teams = store.hash(key('teams', given.exercise))
for place, student in ipairs(given.students) do
  local team = teams[student] and cjson.decode(teams[student]) or {student}
  local _, closes = window.of(times, student, team)
  found[place] = {window.for_json(closes), choice_of(team), results_of(team)}
end
return cjson.encode(found)
