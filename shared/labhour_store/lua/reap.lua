local leases = require('leases')
local refusals = require('refusals')
local store = require('store')
local key = store.key

for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('lease_ends'), '-inf', store.now)) do
  leases.settle(leases.read(id))
end
refusals.flush(store.now)
