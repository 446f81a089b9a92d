-- Whoever finds the lease writes the call's one event, so running this twice does no harm.

local leases = require('leases')
local store = require('store')

local given = store.inputs('id ending?')
local event_json = ARGV[2]

local lease = leases.read(given.id)
if lease then leases.settle(lease, given.ending, event_json) end
