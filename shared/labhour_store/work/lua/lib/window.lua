-- The one rule for when an exercise opens and closes for a student. Sessions, lists and grades all use it.
--
-- A student has their section's times, or else the class's, and their extension on top. Someone in several
-- sections with times of their own has the widest. So has a team, since it hands in one piece of work.

local store = require('store')
local key = store.key

local window = {}

local NEVER, DAY_MS = math.huge, 24 * 3600 * 1000

-- The times in an exercise's hash.
function window.times(id, exercise)
  return {
    exercise = id, opens = tonumber(exercise.opens_at) or -NEVER, closes = tonumber(exercise.closes_at) or NEVER,
    sections = exercise.section_times and cjson.decode(exercise.section_times),
  }
end

local function of_sections(times, student)
  local record = times.sections and redis.call('HGET', key('students'), student)
  local opens, closes
  for _, name in ipairs(record and cjson.decode(record).sections or {}) do
    local own = times.sections[name]
    if own then
      opens = math.min(opens or NEVER, own.opens_at or times.opens)
      closes = math.max(closes or -NEVER, own.closes_at or times.closes)
    end
  end
  return opens or times.opens, closes or times.closes
end

function window.team(exercise, student)
  local team = redis.call('HGET', key('teams', exercise), student)
  return team and cjson.decode(team) or {student}
end

-- When it opens and when it closes, either of which may be infinite. `team` saves reading it again.
function window.of(times, student, team)
  if times.closes == NEVER and not times.sections then return times.opens, times.closes end
  local opens, closes = NEVER, -NEVER
  for _, member in ipairs(team or window.team(times.exercise, student)) do
    local from, to = of_sections(times, member)
    local minutes = store.count(redis.call('HGET', key('account', times.exercise, member), 'extension_minutes'))
    opens, closes = math.min(opens, from), math.max(closes, to + minutes * 60000)
  end
  return opens, closes
end

-- Whether it is too early for the student to work, and whether too late. Late days count as time to work.
function window.outside(who, exercise, policy)
  local opens, closes = window.of(window.times(who.exercise, exercise), who.student)
  return store.now < opens, store.now > closes + (policy.late and policy.late.days or 0) * DAY_MS
end

function window.for_json(time)
  return math.abs(time) == NEVER and cjson.null or time
end

return window
