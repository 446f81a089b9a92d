-- Gives the data this release's format number, so that any process of an older one stops writing, and
-- notes the format that it really has. Returns that format.

local const = require('constants')
local store = require('store')

local given = store.inputs('prefix')

local format, progress = given.prefix .. 'format', given.prefix .. 'upgrading'
local held = tonumber(redis.call('GET', progress) or redis.call('GET', format) or 1)
-- A full Redis lets a script go on once it has removed something, and upgrading is what makes room.
redis.call('DEL', progress)
redis.call('MSET', format, const.FORMAT, progress, held)
return held
