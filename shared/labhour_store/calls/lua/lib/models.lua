-- Which model answers a call. `at` is a session's standing. `offered` is the class's live models, in order,
-- each {name, kind, upstream, slots, price}.

local models = {}

local function named(list, name)
  for _, model in ipairs(list) do
    if model.name == name then return model end
  end
end

local function may_go_live(at)
  return at.policy.live == 'all' or (at.policy.live == 'volunteers' and at.account.volunteer == '1')
end

-- Those that the policy allows, in its order. Its `models` is 'all' or absent, or a list.
local function listed(at, offered)
  if type(at.policy.models) ~= 'table' then return offered end
  local found = {}
  for _, name in ipairs(at.policy.models) do found[#found + 1] = named(offered, name) end
  return found
end

-- The names of those that this student may use, of one kind or of all.
function models.usable(at, offered, kind)
  local names = {}
  for _, model in ipairs(may_go_live(at) and listed(at, offered) or {}) do
    if model.kind == (kind or model.kind) then names[#names + 1] = model.name end
  end
  return names
end

-- The live model; or nil for the fixture; or nil, the code of a refusal, and its details.
-- In a graded episode, the kind that it is graded on answers every chat call, whichever name is asked for.
function models.choose(at, ask, offered, fixture_only)
  local graded_on = ask.kind == 'chat' and at.session.graded_on
  if graded_on == 'scripted' then return nil end
  if graded_on == 'live' then
    local allowed = {}
    for _, model in ipairs(fixture_only and {} or listed(at, offered)) do
      if model.kind == 'chat' then allowed[#allowed + 1] = model end
    end
    return named(allowed, ask.model) or allowed[1], not allowed[1] and 'live_not_allowed' or nil
  end

  local scripted_off = ask.kind == 'chat' and at.policy.scripted == false
  if ask.wants == 'fixture' then return nil, scripted_off and 'scripted_not_allowed' or nil end
  if fixture_only or (ask.kind == 'embeddings' and not may_go_live(at)) then
    return nil, scripted_off and 'live_not_allowed' or nil
  end
  local usable = models.usable(at, offered, ask.kind)
  local asked = ask.wants == 'either' and named(offered, ask.model)
  if asked and (asked.kind ~= ask.kind or not named(listed(at, offered), asked.name)) then
    return nil, 'model_not_allowed', {allowed = table.concat(usable, ', ')}
  end
  if usable[1] then return asked or named(offered, usable[1]) end
  return nil, (scripted_off or (ask.wants == 'live' and ask.kind == 'chat')) and 'live_not_allowed' or nil
end

return models
