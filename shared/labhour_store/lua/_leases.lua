-- A lease is one call's hold on the class. It is `behind` the student's other calls, `queued` for a
-- slot, or `running`. Only a running lease holds a turn and tokens.

local function read_lease(id)
  local text = redis.call('HGET', key('leases'), id)
  return text and cjson.decode(text)
end

local function write_lease(lease, lasts_ms)
  redis.call('HSET', key('leases'), lease.id, cjson.encode(lease))
  redis.call('ZADD', key('lease_ends'), now + lasts_ms, lease.id)
end

local function wake(id)
  if not id then return end
  redis.call('RPUSH', key('wake', id), 1)
  redis.call('PEXPIRE', key('wake', id), WAITER_LASTS_MS)
end

-- A slot passes straight to the head of the queue, so that no newcomer can take it first.
local function give_up_slot(lease)
  if redis.call('SREM', key('slots'), lease.id) == 0 then redis.call('LREM', key('queue'), 1, lease.id) end
  while redis.call('SCARD', key('slots')) < lease.slots do
    local head = redis.call('LPOP', key('queue'))
    if not head then return end
    redis.call('SADD', key('slots'), head)
    wake(head)
  end
end

local function release(lease)
  -- A full Redis refuses a script's first write if it could grow, and allows all that follow this one.
  redis.call('ZREM', key('lease_ends'), lease.id)
  redis.call('HDEL', key('leases'), lease.id)
  if redis.call('SREM', key('flight', lease.student), lease.id) == 0 then
    redis.call('LREM', key('behind', lease.student), 1, lease.id)
  end
  wake(redis.call('LINDEX', key('behind', lease.student), 0))
  if lease.backend == 'live' then give_up_slot(lease) end
end

-- The hashes that a call is counted in: its session's and, if it is live, its student's and its class's.
local function meter_keys(lease)
  local session = key('session', lease.session)
  if lease.backend ~= 'live' then return {session} end
  return {session, account_key(lease), key('spend', lease.exercise)}
end

local ABANDONED = '{"outcome":"abandoned","tool_calls":[],"reply":""}'

-- With no `ending`, a waiter leaves at no cost and a running call is abandoned, paying for its prompt.
local function settle(lease, ending, data)
  release(lease)
  if lease.state ~= 'running' then return end
  ending = ending or {tokens = lease.prompt_tokens, t_generate_ms = now - lease.started, produced = true}
  for place, name in ipairs(meter_keys(lease)) do
    redis.call('HINCRBY', name, 'held_turns', -1)
    redis.call('HINCRBY', name, 'held_tokens', -lease.held_tokens)
    redis.call('HINCRBY', name, 'tokens', ending.tokens)
    if place == 1 or ending.produced then redis.call('HINCRBY', name, 'turns', 1) end
  end
  redis.call('HSET', key('session', lease.session), 'last_generate_ms', ending.t_generate_ms)
  record('call', lease, data or ABANDONED, {
    backend = lease.backend, model = lease.model, prompt_sha256 = lease.prompt_sha256,
    tokens = ending.tokens, t_queue_ms = lease.t_queue_ms, t_generate_ms = ending.t_generate_ms,
    allowance_turn = lease.backend == 'live' and ending.produced,
  })
end

-- Returns how many calls the student had.
local function end_calls(student)
  local ids = redis.call('LRANGE', key('behind', student), 0, -1)
  for _, id in ipairs(redis.call('SMEMBERS', key('flight', student))) do ids[#ids + 1] = id end
  for _, id in ipairs(ids) do
    settle(read_lease(id))
    wake(id)
  end
  return #ids
end
