-- What every script needs: its inputs, the clock, and the names of keys, which keys.py lists.

local const = require('constants')

local store = {}

function store.key(...)
  return 'lh:' .. table.concat({...}, ':')
end

if tonumber(redis.call('GET', store.key('format')) or const.FORMAT) > const.FORMAT then
  error(redis.error_reply('TOONEW this data has a later format'))
end

local clock = redis.call('TIME')
store.now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- The JSON object in ARGV[1]. A name that ends in ? may be absent. To pass or read any other is an error.
function store.inputs(names)
  local given, declared = cjson.decode(ARGV[1]), {}
  for name, optional in string.gmatch(names, '([%w_]+)(%??)') do
    declared[name] = true
    if optional == '' and given[name] == nil then error('the input ' .. name .. ' is missing') end
  end
  local function check(_, name)
    if not declared[name] then error('the input ' .. name .. ' is not declared') end
  end
  for name in pairs(given) do check(given, name) end
  return setmetatable(given, {__index = check})
end

function store.hash(name)
  local flat, fields = redis.call('HGETALL', name), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

function store.count(value)
  return tonumber(value) or 0
end

-- `who` is {student, exercise}, here and in every module, with `session` where there is one.
function store.account_key(who)
  return store.key('account', who.exercise, who.student)
end

-- Where what `who` draws and stores is counted. Sessions of graded attempts have a hash of their own, so
-- that practice cannot use up what an attempt needs.
function store.drawn_key(who)
  return store.key(rawget(who, 'attempt') and 'attempt_account' or 'account', who.exercise, who.student)
end

return store
