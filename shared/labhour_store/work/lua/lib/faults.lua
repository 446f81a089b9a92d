-- What the stack or the lab did to an episode. Of each blame only the earliest is kept, as `MS SEQUENCE JSON`,
-- which places it among the ledger's ids.
local ledger = require('ledger')
local store = require('store')
local key = store.key

local faults = {}

-- `since` is when it began, where that is earlier than now. Anything but a running episode is left alone.
function faults.record(session, blame, code, message, since)
  local name = key('episode', session)
  local student, exercise, attempt, ended_at, earlier =
    unpack(redis.call('HMGET', name, 'student', 'exercise', 'attempt', 'ended_at', 'fault:' .. blame))
  if not student or ended_at then return end
  if earlier and tonumber(string.match(earlier, '^%d+')) <= (since or store.now) then return end

  redis.call('HDEL', name, 'fault:' .. blame) -- first, so that a full Redis takes the rest
  local data = cjson.encode({blame = blame, code = code, message = message})
  local id = ledger.record('fault', {student = student, exercise = exercise, session = session, attempt = attempt or nil}, data)
  local place = since and string.format('%d 999999', since) or string.gsub(id, '-', ' ')
  redis.call('HSET', name, 'fault:' .. blame, place .. ' ' .. data)
end

function faults.interrupt(session, what, since)
  faults.record(session, 'stack', 'episode_interrupted', what .. ' during this episode.', since)
end

return faults
