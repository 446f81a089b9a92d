-- Whom to pace a request with, and at how many times the usual pace. `digest` is of a session's key or a student's.

local flight = require('flight')
local rate = require('rate')
local standing = require('standing')
local store = require('store')

local given = store.inputs('digest')

local at = standing.of_session(given.digest)
if at then return cjson.encode({lane = flight.lane(at), scale = rate.scale(at.policy)}) end
local student = redis.call('HGET', store.key('keys'), given.digest)
return student and cjson.encode({lane = student, scale = 1})
