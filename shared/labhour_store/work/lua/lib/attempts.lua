-- Storing what `advance` made of an attempt. What may become of one is decided in Python.
local const = require('constants')
local ledger = require('ledger')
local store = require('store')
local tally = require('tally')
local window = require('window')
local key = store.key

local attempts = {}

-- Keeps an attempt in one of its student's two lines, or out of it. Returns whether that line needs a job.
local function stand(line, student, id, wanted, job_within_ms)
  local todo, due = key(line .. 'todo', student), key(line .. 'due')
  if not wanted then
    redis.call('LREM', todo, 0, id)
    return false
  end
  if not redis.call('LPOS', todo, id) then redis.call('RPUSH', todo, id) end
  return redis.call('ZADD', due, 'NX', store.now + job_within_ms, student) == 1
end

-- The board's lists of who has passed, and of what the others lack.
local function show(who, codes)
  local own, passed = redis.call('LRANGE', key('submissions', who.exercise, who.student), 0, -1), false
  for i = #own, 1, -1 do
    local verdict, purpose = unpack(redis.call('HMGET', key('submission', own[i]), 'verdict', 'purpose'))
    passed = passed or (verdict == 'pass' and not purpose)
  end
  redis.call(passed and 'SADD' or 'SREM', key('passed', who.exercise), who.student)
  if passed then
    redis.call('HDEL', key('failing', who.exercise), who.student)
  else
    redis.call('HSET', key('failing', who.exercise), who.student, cjson.encode(codes))
  end
end

local function add_grading(who, id, grading, on_the_board)
  local number = redis.call('RPUSH', key('gradings', id), store.now .. ' ' .. grading.whole)
  ledger.record('verdict', who, grading.brief, {submission = id, grading = number})
  if number == 1 then
    redis.call('HINCRBY', store.account_key(who), 'packet_bytes', #grading.whole + #grading.brief)
    if on_the_board then tally.add(who, grading.codes) end
  end
  if on_the_board then show(who, grading.codes) end
end

-- Who was charged is forgotten once an attempt stops running, which staff may then let it do again.
local function give_back(who, id)
  local charged = redis.call('HGET', key('submission', id), 'charged')
  for _, member in ipairs(charged and cjson.decode(charged) or window.team(who.exercise, who.student)) do
    local account = key('account', who.exercise, member)
    if store.count(redis.call('HGET', account, 'attempts')) > 0 then -- unless they were erased
      redis.call('HINCRBY', account, 'attempts', -1)
      ledger.record('attempt', {student = member, exercise = who.exercise}, '{}', {submission = id, returned = true})
    end
  end
end

-- `change` is as attempts.py writes it. Returns nil if the attempt has changed since it was read, or else
-- whether its student's line of submissions needs a job.
function attempts.commit(change)
  local id, name = change.id, key('submission', change.id)
  local who = {student = change.student, exercise = change.exercise}
  if change.revision ~= (redis.call('HGET', name, 'revision') or '') then return nil end
  if not change.is_new and redis.call('EXISTS', name) == 0 then return nil end

  -- A full Redis refuses a script's first write if it could grow, and allows all that follow this one.
  redis.call('HDEL', name, 'pending', 'regrade_error', 'previewing', 'preview')
  redis.call('HSET', name, 'revision', change.next_revision)
  for field, value in pairs(change.head) do redis.call('HSET', name, field, value) end
  for field, value in pairs(change.body) do redis.call('HSET', key('attempt', id), field, value) end
  for _, field in ipairs(change.gone) do redis.call('HDEL', key('attempt', id), field) end
  if change.grading then add_grading(who, id, change.grading, not change.head.purpose) end
  if change.returned then give_back(who, id) end
  if change.work ~= 'run' and change.work ~= 'wait' then redis.call('HDEL', name, 'charged') end

  redis.call('ZREM', key('attempt_ends'), id)
  if change.work == 'wait' then redis.call('ZADD', key('attempt_ends'), change.finish_by, id) end
  redis.call(change.awaits_edit and 'SADD' or 'SREM', key('awaiting_edit'), id)
  stand('agent_', who.student, id, change.work == 'run', 0)
  return stand('', who.student, id, change.work == 'grade', const.JOB_LOST_MS)
end

return attempts
