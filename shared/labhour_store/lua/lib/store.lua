-- What every script needs: its inputs, the clock, and the names of keys, which keys.py lists.

local const = require('constants')

local store = {}

-- A call names some fifty keys, so this builds no table.
function store.key(family, first, second, ...)
  if not first then return 'lh:' .. family end
  if not second then return 'lh:' .. family .. ':' .. first end
  if not ... then return 'lh:' .. family .. ':' .. first .. ':' .. second end
  return store.key(family .. ':' .. first, second, ...)
end

-- `read`, of one string, asked at most once in a run. For what no script in batch.lua changes.
function store.remembered(read)
  local known = {}
  return function(what)
    if known[what] == nil then known[what] = read(what) end
    return known[what]
  end
end

if tonumber(redis.call('GET', store.key('format')) or const.FORMAT) > const.FORMAT then
  error('TOONEW this data has a later format')
end

local clock = redis.call('TIME')
store.now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local declaration = store.remembered(function(names)
  local needed = {}
  for name, optional in string.gmatch(names, '([%w_]+)(%??)') do needed[name] = optional == '' end
  return {needed = needed, __index = function(_, name)
    if needed[name] == nil then error('the input ' .. name .. ' is not declared') end
  end}
end)

-- The JSON object in ARGV[1]. A name that ends in ? may be absent. To pass or read any other is an error.
function store.inputs(names)
  local given, declared = cjson.decode(ARGV[1]), declaration(names)
  for name, needed in pairs(declared.needed) do
    if needed and given[name] == nil then error('the input ' .. name .. ' is missing') end
  end
  for name in pairs(given) do declared.__index(given, name) end
  return setmetatable(given, declared)
end

-- JSON text as a table, which is shared, so no one may change it.
store.decoded = store.remembered(cjson.decode)

function store.hash(name)
  local flat, fields = redis.call('HGETALL', name), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

-- The same, of a hash that only the instructor changes.
store.settings = store.remembered(store.hash)

function store.count(value)
  return tonumber(value) or 0
end

-- `who` is {student, exercise}, here and in every module, with `session` where there is one.
function store.account_key(who)
  return store.key('account', who.exercise, who.student)
end

-- In a final run, a rerun or a baseline, whose ids begin with that word and a hyphen.
function store.is_for_staff(who)
  return string.find(rawget(who, 'attempt') or '', '-', 1, true) ~= nil
end

-- Where what `who` draws and stores is counted. Sessions of graded attempts have a hash of their own, so
-- that practice cannot use up what an attempt needs.
function store.drawn_key(who)
  local family = not rawget(who, 'attempt') and 'account' or store.is_for_staff(who) and 'staff_account' or 'attempt_account'
  return store.key(family, who.exercise, who.student)
end

return store
