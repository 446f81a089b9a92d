local leases = require('leases')
local store = require('store')

local given = store.inputs('student')

return leases.end_all(given.student)
