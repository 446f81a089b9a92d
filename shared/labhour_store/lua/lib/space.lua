-- The last of Redis's memory is kept for work that was accepted, and for the instructor.

local const = require('constants')

local space = {}

local limit, used

-- Whether students must stop adding to the store. `bytes` is what this write would add, if it is large.
-- Memory is read once in a run. A batch adds far less than is kept.
function space.is_short(bytes)
  if not limit then
    local memory = redis.call('INFO', 'memory')
    limit = tonumber(string.match(memory, '\nmaxmemory:(%d+)'))
    used = tonumber(string.match(memory, '\nused_memory:(%d+)'))
  end
  local kept = math.max(limit * const.STORE_RESERVE_PERCENT / 100, const.STORE_RESERVE_BYTES)
  return limit > 0 and used + (bytes or 0) > limit - kept
end

-- What a script answers then, before it writes anything. The refusal is not recorded: that too takes space.
space.REFUSAL = '{"refused":"store_full"}'

return space
