-- uses: tally refusals standing
-- A model request that the proxy turned down before admission.

local at = session_standing(given.session)
if not at then return cjson.encode({refused = 'invalid_key'}) end
if over_rate('calls', at.who.student, at.policy.calls_per_minute) then return refused(at.who, 'too_many_calls') end
if at.record_full then return refused(at.who, 'record_full') end
record_refusal(at.who, {given.code})
