-- A call that waits blocks on a list of its own.

local const = require('constants')
local store = require('store')

local waiters = {}

function waiters.wake(id)
  if not id then return end
  redis.call('RPUSH', store.key('wake', id), 1)
  redis.call('PEXPIRE', store.key('wake', id), const.WAITER_LASTS_MS)
end

return waiters
