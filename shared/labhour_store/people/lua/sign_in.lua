-- Adds a browser's login to those of a key, and ends the oldest if there are too many.
-- The removal comes first: Redis lets a script that has written go on, so signing in works when it is full.

local const = require('constants')
local store = require('store')

local given = store.inputs('key login')

local logins = store.key('logins', given.key)
redis.call('ZREMRANGEBYRANK', logins, 0, -const.LOGINS_PER_KEY)
redis.call('ZADD', logins, store.now, given.login)
redis.call('EXPIRE', logins, const.LOGIN_SECONDS)
