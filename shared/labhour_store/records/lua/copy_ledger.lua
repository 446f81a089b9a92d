-- Copies the next events to a new stream, with `amended` data for some, by id. Answers the last id copied.
-- Once none is left, the copy replaces the ledger: 'done', or 'stale' if events were removed meanwhile.

local store = require('store')

local given = store.inputs('copy after amended')
local ledger, BATCH = store.key('ledger'), 500

local entries = redis.call('XRANGE', ledger, '(' .. given.after, '+', 'COUNT', BATCH)
for _, entry in ipairs(entries) do
  local id, fields = entry[1], entry[2]
  for i = 1, #fields, 2 do
    if fields[i] == 'data' and given.amended[id] then fields[i + 1] = given.amended[id] end
  end
  redis.call('XADD', given.copy, id, unpack(fields))
end
-- So that the copy of a console that was killed is in no backup, and goes by itself.
redis.call('EXPIRE', given.copy, 60)
if #entries == BATCH then return entries[BATCH][1] end

if redis.call('XLEN', given.copy) ~= redis.call('XLEN', ledger) then
  redis.call('UNLINK', given.copy)
  return 'stale'
end
redis.call('UNLINK', ledger)
redis.call('RENAME', given.copy, ledger)
redis.call('PERSIST', ledger)
return 'done'
