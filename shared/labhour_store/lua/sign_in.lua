-- Adds a browser's login to those of a key, and ends the oldest if there are too many.
-- The removal comes first: Redis lets a script that has written go on, so signing in works when it is full.

local store = require('store')

local given = store.inputs('key login most seconds')

local logins = store.key('logins', given.key)
redis.call('ZREMRANGEBYRANK', logins, 0, -given.most)
redis.call('ZADD', logins, store.now, given.login)
redis.call('EXPIRE', logins, given.seconds)
