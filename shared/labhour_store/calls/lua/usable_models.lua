-- The names of the live models that a session may use. `offered_json` is as in admit.lua.

local models = require('models')
local standing = require('standing')
local store = require('store')

local given = store.inputs('session')
local offered_json = ARGV[2]

local at = standing.of_session(given.session)
return at and models.usable(at, cjson.decode(offered_json)) or {}
