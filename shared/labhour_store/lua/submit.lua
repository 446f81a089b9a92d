-- `packet` is the packet. Once this has run, the submission will be graded whatever becomes of RQ's job.

local const = require('constants')
local ledger = require('ledger')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')
local key = store.key

local given = store.inputs('id student exercise packet_sha256')
local packet = ARGV[2]

local who = {student = given.student, exercise = given.exercise}
local at, todo = standing.of_student(who), key('todo', who.student)
if not at then return cjson.encode({refused = 'exercise_closed'}) end
if space.is_short(#packet) then return space.REFUSAL end
if rate.exceeded('submissions', who.student, const.SUBMISSIONS_PER_MINUTE) or redis.call('LLEN', todo) >= const.PENDING_SUBMISSIONS then
  return refusals.refuse(who, 'too_many_submissions')
end
if at.exercise.open ~= '1' then return refusals.refuse(who, 'exercise_closed') end
if store.count(at.account.packet_bytes) > const.STORED_PACKET_BYTES then return refusals.refuse(who, 'record_full') end

local stored = redis.call('SETNX', key('packet', given.packet_sha256), packet) * #packet
redis.call('HINCRBY', key('packet_uses'), given.packet_sha256, 1)
redis.call('HINCRBY', store.account_key(who), 'packet_bytes', stored + const.EVENT_OVERHEAD_BYTES)
redis.call('HSET', key('submission', given.id), 'student', who.student, 'exercise', who.exercise,
  'submitted_at', store.now, 'packet_sha256', given.packet_sha256, 'pending', 1)
redis.call('RPUSH', key('submissions', who.exercise, who.student), given.id)
redis.call('RPUSH', todo, given.id)
redis.call('HDEL', key('refused'), who.student)
ledger.record('submission', who, '{}', {submission = given.id, packet_sha256 = given.packet_sha256})
return redis.call('ZADD', key('due'), 'NX', store.now + const.JOB_LOST_MS, who.student)
