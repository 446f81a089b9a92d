-- Makes a fully read backup the class, unless a class has been set up meanwhile.

local store = require('store')
local key = store.key

local given = store.inputs('staging')

if redis.call('EXISTS', key('roll'), key('exercises')) > 0 then return 0 end
for _, name in ipairs(redis.call('KEYS', key('*'))) do
  if name ~= key('graders') and name ~= key('sandbox') then redis.call('DEL', name) end
end
for _, name in ipairs(redis.call('KEYS', given.staging .. '*')) do
  redis.call('RENAME', name, key(string.sub(name, #given.staging + 1)))
end
return 1
