-- uses: tally refusals leases

for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('lease_ends'), '-inf', now)) do
  settle(read_lease(id))
end
flush_floods(now)
