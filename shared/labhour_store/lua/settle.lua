-- uses: leases
-- Whoever finds the lease writes the call's one event, so running this twice does no harm.

local lease = read_lease(given.id)
if lease then settle(lease, given.ending, ARGV[2]) end
