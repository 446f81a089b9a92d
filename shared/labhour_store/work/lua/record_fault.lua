local faults = require('faults')
local store = require('store')

local given = store.inputs('session blame code message')

faults.record(given.session, given.blame, given.code, given.message)
