-- Ends a call that was never sent, at no cost and with no event, even if it had just been admitted.

local leases = require('leases')
local store = require('store')

local given = store.inputs('id')

local lease = leases.read(given.id)
if not lease then return end
leases.release(lease)
leases.note_giving_up(lease)
