-- A lease is one call's hold on the class. It is `behind` the student's other calls, `queued` for a
-- slot, or `running`. Only a running lease holds a turn and tokens.

local budget = require('budget')
local flight = require('flight')
local ledger = require('ledger')
local slots = require('slots')
local store = require('store')
local waiters = require('waiters')
local key = store.key

local leases = {}

local ABANDONED = '{"outcome":"abandoned","tool_calls":[],"reply":""}'

function leases.read(id)
  local text = redis.call('HGET', key('leases'), id)
  return text and cjson.decode(text)
end

function leases.write(lease, lasts_ms)
  redis.call('HSET', key('leases'), lease.id, cjson.encode(lease))
  redis.call('ZADD', key('lease_ends'), store.now + lasts_ms, lease.id)
end

function leases.release(lease)
  -- A full Redis refuses a script's first write if it could grow, and allows all that follow this one.
  redis.call('ZREM', key('lease_ends'), lease.id)
  redis.call('HDEL', key('leases'), lease.id)
  flight.leave(lease)
  if lease.backend == 'live' then slots.leave(lease) end
end

-- With no `ending`, a waiter leaves at no cost and a running call is abandoned, paying for its prompt.
function leases.settle(lease, ending, data)
  leases.release(lease)
  if lease.state ~= 'running' then return end
  ending = ending or {tokens = lease.prompt_tokens, t_generate_ms = store.now - lease.started, produced = true}
  budget.charge(lease, ending)
  redis.call('HSET', key('session', lease.session), 'last_generate_ms', ending.t_generate_ms)
  ledger.record('call', lease, data or ABANDONED, {
    backend = lease.backend, model = lease.model, prompt_sha256 = lease.prompt_sha256,
    tokens = ending.tokens, t_queue_ms = lease.t_queue_ms, t_generate_ms = ending.t_generate_ms,
    allowance_turn = lease.backend == 'live' and ending.produced,
  })
end

-- Returns how many calls the student had.
function leases.end_all(student)
  local ids = flight.calls(student)
  for _, id in ipairs(ids) do
    leases.settle(leases.read(id))
    waiters.wake(id)
  end
  return #ids
end

return leases
