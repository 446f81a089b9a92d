-- A service says that it serves. If it has not since its last beat, each episode that ran meanwhile is told so.
-- `since` is this process's last beat, and is absent at its start, or where another finds the service `away`.
-- `failed` has the sessions whose requests it could not serve, each with when that was.
-- Answers the time, and whether there was such a gap.
local const = require('constants')
local faults = require('faults')
local store = require('store')
local key = store.key

local given = store.inputs('service since? away? failed has_live?')

for session, at in pairs(given.failed) do faults.interrupt(session, 'The class could not serve a request', at) end

local gap = not given.since or store.now - given.since > const.STALL_SECONDS * 1000
if gap then
  local since = given.since or store.count(redis.call('HGET', key('alive'), given.service))
  for _, session in ipairs(given.away and {given.away} or redis.call('ZRANGE', key('running'), 0, -1)) do
    local began_at = store.count(redis.call('ZSCORE', key('running'), session))
    faults.interrupt(session, "The class's server was away", math.max(since, began_at))
  end
end
if given.away then return '[0, true]' end

-- With no episode running, nothing is written.
redis.call('ZREMRANGEBYSCORE', key('running'), '-inf', store.now - const.RUNNING_LASTS_MS)
if redis.call('EXISTS', key('running')) == 1 then redis.pcall('HSET', key('alive'), given.service, store.now) end
if given.has_live and redis.call('HGET', key('alive'), 'has_live') ~= given.has_live then
  redis.pcall('HSET', key('alive'), 'has_live', given.has_live)
end
return cjson.encode({store.now, gap})
