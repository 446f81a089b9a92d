-- Stands before every script, after the constants in connection.py. keys.py lists the keys.

local function key(...)
  return 'lh:' .. table.concat({...}, ':')
end

if tonumber(redis.call('GET', key('format')) or FORMAT) > FORMAT then
  return redis.error_reply('TOONEW')
end

local given = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function hash(name)
  local flat, fields = redis.call('HGETALL', name), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function count(value)
  return tonumber(value) or 0
end

local function account_key(who)
  return key('account', who.exercise, who.student)
end

-- `data` is JSON text from Python, which cjson would not give back unchanged. `more` is a table.
local function record(kind, who, data, more)
  local id = redis.call('XADD', key('ledger'), '*', 'kind', kind, 'student', who.student,
    'exercise', who.exercise, 'session', who.session or '', 'data', data, 'more', cjson.encode(more or {}))
  if redis.call('RPUSH', key('trail', who.exercise, who.student), id) == 1 then
    redis.call('SADD', key('trails'), who.exercise .. ':' .. who.student)
  end
  redis.call('HINCRBY', account_key(who), 'event_bytes', #data + EVENT_OVERHEAD_BYTES)
end

local function over_rate(what, student, per_minute)
  local name = key('rate', what, student)
  local seen = redis.call('INCR', name)
  if seen == 1 then redis.call('EXPIRE', name, 60) end
  return seen > per_minute
end

