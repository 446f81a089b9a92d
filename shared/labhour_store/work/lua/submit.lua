-- Runs twice. Without `packet_sha256` it only asks, so that a refused packet never reaches the disk.
-- Once it has run with it, the submission will be graded whatever becomes of RQ's job.

local const = require('constants')
local ledger = require('ledger')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')
local key = store.key

local given = store.inputs('id student exercise bytes packet_sha256?')
local asking = not given.packet_sha256

local who = {student = given.student, exercise = given.exercise}
local at, todo = standing.of_student(who), key('todo', who.student)
if not at then return cjson.encode({refused = 'exercise_closed'}) end
if space.is_short() then return space.REFUSAL end
if asking and rate.exceeded('submissions', who.student, const.SUBMISSIONS_PER_MINUTE)
  or redis.call('LLEN', todo) >= const.PENDING_SUBMISSIONS then
  return refusals.refuse(who, 'too_many_submissions')
end
if at.exercise.open ~= '1' or at.early then return refusals.refuse(who, 'exercise_closed') end
if store.count(at.account.packet_bytes) > const.STORED_PACKET_BYTES then return refusals.refuse(who, 'record_full') end
if asking then return 0 end

local stored = redis.call('SADD', key('blobs', who.exercise, who.student), given.packet_sha256) * given.bytes
redis.call('HINCRBY', store.account_key(who), 'packet_bytes', stored + const.EVENT_OVERHEAD_BYTES)
redis.call('HSET', key('submission', given.id), 'student', who.student, 'exercise', who.exercise,
  'submitted_at', store.now, 'packet_sha256', given.packet_sha256, 'pending', 1)
redis.call('RPUSH', key('submissions', who.exercise, who.student), given.id)
redis.call('RPUSH', todo, given.id)
redis.call('HDEL', key('refused'), who.student)
ledger.record('submission', who, '{}', {submission = given.id, packet_sha256 = given.packet_sha256})
return redis.call('ZADD', key('due'), 'NX', store.now + const.JOB_LOST_MS, who.student)
