-- Keeps a claim for `ms` more. With `put_off`, nothing was tried: the sweep starts afresh after that time.

local store = require('store')
local key = store.key

local given = store.inputs('student token submission attempt ms put_off?')

if redis.call('HGET', key('claims'), given.student) ~= given.token then return end
redis.call('ZREM', key('due'), given.student)
redis.call('ZADD', key('due'), store.now + given.ms, given.student)
if given.put_off then redis.call('HINCRBY', key('submission', given.submission), 'attempts', -1) end
