-- A lease is one call's hold on the class. It is `behind` the student's other calls, `queued` for a
-- slot, or `running`. Only a running lease holds a turn, tokens and money.

local budget = require('budget')
local const = require('constants')
local faults = require('faults')
local flight = require('flight')
local ledger = require('ledger')
local slots = require('slots')
local store = require('store')
local waiters = require('waiters')
local key = store.key

local leases = {}

local ABANDONED = '{"outcome":"abandoned","blame":"labhour","tool_calls":[],"reply":""}'

function leases.read(id)
  local text = redis.call('HGET', key('leases'), id)
  return text and cjson.decode(text)
end

function leases.all()
  local found = {}
  for i, text in ipairs(redis.call('HVALS', key('leases'))) do found[i] = cjson.decode(text) end
  return found
end

function leases.write(lease, lasts_ms)
  redis.call('HSET', key('leases'), lease.id, cjson.encode(lease))
  redis.call('ZADD', key('lease_ends'), store.now + lasts_ms, lease.id)
end

-- Ends a lease at no cost.
function leases.release(lease)
  -- A full Redis refuses a script's first write if it could grow, and allows all that follow this one.
  redis.call('ZREM', key('lease_ends'), lease.id)
  redis.call('HDEL', key('leases'), lease.id)
  flight.leave(lease)
  if lease.backend == 'live' then slots.leave(lease) end
  if lease.state == 'running' then budget.give_back(lease) end
end

-- A client's own timeout counts the time for which the class kept it waiting.
function leases.note_giving_up(lease)
  if lease.joined and (lease.started or store.now) - lease.joined >= const.STALL_SECONDS * 1000 then
    faults.interrupt(lease.session, 'A call was given up after a long wait for its turn')
  end
end

-- With no `ending`, a waiter leaves at no cost and a running call is abandoned.
function leases.settle(lease, ending, data)
  leases.release(lease)
  if lease.state ~= 'running' then return end
  ending = ending or {
    input_tokens = lease.prompt_tokens, output_tokens = 0, cached_tokens = 0,
    t_generate_ms = store.now - lease.started, produced = true, uncounted = true, blame = 'labhour',
  }
  local event = budget.charge(lease, ending)
  event.backend, event.model, event.live_model = lease.backend, lease.model, lease.live_model
  event.embeddings, event.prompt_sha256 = lease.embeddings, ending.prompt_sha256 or lease.prompt_sha256
  event.t_queue_ms, event.t_generate_ms = lease.t_queue_ms, ending.t_generate_ms
  if not lease.embeddings then
    redis.call('HSET', key('session', lease.session), 'last_generate_ms', ending.t_generate_ms)
  end
  ledger.record('call', lease, data or ABANDONED, event)
end

-- Returns how many calls the student had.
function leases.end_all(student)
  local ended = 0
  for _, lease in ipairs(leases.all()) do
    if lease.student == student then
      leases.settle(lease)
      waiters.wake(lease.id)
      ended = ended + 1
    end
  end
  return ended
end

return leases
