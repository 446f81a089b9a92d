local store = require('store')
local key = store.key

local given = store.inputs('exercise student first last')

local entries = {}
for i, id in ipairs(redis.call('LRANGE', key('trail', given.exercise, given.student), given.first, given.last)) do
  entries[i] = redis.call('XRANGE', key('ledger'), id, id)[1] or {id, {}}
end
return entries
