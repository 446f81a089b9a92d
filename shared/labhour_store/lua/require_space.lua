local space = require('space')
local store = require('store')

local given = store.inputs('bytes')

if space.is_short(given.bytes) then return space.REFUSAL end
