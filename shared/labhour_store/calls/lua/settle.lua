-- Whoever finds the lease writes the call's one event, so running this twice does no harm.
-- `trouble` is a failure that only the instructor can mend. It is shown until that model next `answered`.

local leases = require('leases')
local store = require('store')

local given = store.inputs('id ending? trouble? answered?')
local event_json = ARGV[2]

local lease = leases.read(given.id)
if not lease then return end
leases.settle(lease, given.ending, event_json)
if given.ending and given.ending.client_left then leases.note_giving_up(lease) end
if lease.live_model and given.trouble then
  given.trouble.at = store.now
  redis.call('HSET', store.key('troubles'), lease.live_model, cjson.encode(given.trouble))
elseif lease.live_model and given.answered then
  redis.call('HDEL', store.key('troubles'), lease.live_model)
end
