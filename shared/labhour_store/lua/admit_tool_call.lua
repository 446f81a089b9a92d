-- uses: tally refusals standing

local at = session_standing(given.session)
if not at then return cjson.encode({refused = 'unknown_session'}) end
if over_rate('tools', at.who.student, TOOL_CALLS_PER_MINUTE) then return refused(at.who, 'too_many_calls') end
if at.ended then return refused(at.who, 'exercise_closed') end
if at.record_full then return refused(at.who, 'record_full') end
return cjson.encode({lab = at.exercise.lab})
