local ledger = require('ledger')
local store = require('store')

local given = store.inputs('kind student exercise')
local event_json = ARGV[2]

ledger.record(given.kind, {student = given.student, exercise = given.exercise}, event_json)
