-- Before teams change: each of these students keeps all that counts for them now. With each submission goes the
-- team's closing time, where a partner's extension or section makes that later than the student's own.
-- They keep the team's choice of an upload too.
local store = require('store')
local window = require('window')
local key = store.key

local given = store.inputs('exercise students')

local times = window.times(given.exercise, store.hash(key('exercise', given.exercise)))
for _, student in ipairs(given.students) do
  local team, kept = window.team(given.exercise, student), key('credits', given.exercise, student)
  local _, together = window.of(times, student, team)
  local _, alone = window.of(times, student, {student})
  local function keep(id, closes)
    closes = math.max(closes, together > alone and math.min(together, 1e13) or 0, store.count(redis.call('HGET', kept, id)))
    redis.call('HSET', kept, id, string.format('%d', closes))
  end
  for _, member in ipairs(team) do
    local own, theirs = unpack(redis.call('HMGET', key('choices', given.exercise), student, member))
    -- Each begins with its time.
    if theirs and theirs > (own or '') then redis.call('HSET', key('choices', given.exercise), student, theirs) end
    for _, id in ipairs(redis.call('LRANGE', key('submissions', given.exercise, member), 0, -1)) do keep(id, 0) end
    for id, closes in pairs(store.hash(key('credits', given.exercise, member))) do keep(id, tonumber(closes)) end
  end
end
