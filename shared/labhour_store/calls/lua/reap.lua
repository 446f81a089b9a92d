-- Settles the leases that had expired by the time `up_to`, and returns the time.

local leases = require('leases')
local refusals = require('refusals')
local store = require('store')
local key = store.key

local given = store.inputs('up_to')

for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('lease_ends'), '-inf', given.up_to)) do
  leases.settle(leases.read(id))
end
refusals.flush(store.now)
return store.now
