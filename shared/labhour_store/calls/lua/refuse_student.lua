-- A refusal outside any session. An envelope, in `envelope_json`, counts as a try at opening one.

local const = require('constants')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local store = require('store')

local given = store.inputs('student exercise codes')
local envelope_json = ARGV[2]

local who = {student = given.student, exercise = given.exercise}
if space.is_short() then return space.REFUSAL end
if envelope_json and rate.exceeded('sessions', given.student, const.SESSIONS_PER_MINUTE) then
  return refusals.refuse(who, 'too_many_sessions')
end
refusals.record(who, given.codes, envelope_json)
