-- pcall, so that a student can still sign in and read when Redis is full.

local store = require('store')
local key = store.key

local given = store.inputs('key')

local student = redis.call('HGET', key('keys'), given.key)
if student then redis.pcall('SADD', key('connected'), student) end
return student
