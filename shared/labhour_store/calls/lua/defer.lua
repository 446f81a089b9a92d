-- Upstream told a running call to come back in `ms`. Its whole queue holds for that long. The call keeps its
-- slot, so it stays at the front, and gives back all that it had reserved.

local budget = require('budget')
local const = require('constants')
local leases = require('leases')
local slots = require('slots')
local store = require('store')

local given = store.inputs('id ms')

local lease = leases.read(given.id)
if not lease or lease.state ~= 'running' or not lease.upstream then return end
slots.hold(lease.upstream, given.ms)
budget.give_back(lease)
lease.state = 'queued'
leases.write(lease, const.WAITER_LASTS_MS)
