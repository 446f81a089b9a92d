-- Accepts a packet or an attempt, which is then graded whatever becomes of RQ's job. Without `change` it only
-- asks, so that refused files never reach the disk. Answers whether the student's line needs a job, or 'keep'
-- for an upload that cannot be run now, and may yet count in a final run or be marked.
local attempts = require('attempts')
local const = require('constants')
local ledger = require('ledger')
local rate = require('rate')
local refusals = require('refusals')
local space = require('space')
local standing = require('standing')
local store = require('store')
local window = require('window')
local count, key = store.count, store.key

local given = store.inputs('id student exercise ran_on? purpose change? blobs? parts? submitted_at?')
local who, on_laptop = {student = given.student, exercise = given.exercise}, given.ran_on == 'laptop'
local team, purpose = window.team(who.exercise, who.student), given.purpose
local is_attempt = given.ran_on and purpose == 'grade'

local function refusal(at)
  if store.is_for_staff(at.who) then return nil end
  local line = key(given.ran_on and 'agent_todo' or 'todo', who.student)
  if not given.change and rate.exceeded('submissions', who.student, const.SUBMISSIONS_PER_MINUTE)
    or redis.call('LLEN', line) >= const.PENDING_SUBMISSIONS then return 'too_many_submissions' end
  if at.exercise.open ~= '1' or at.early then return 'exercise_closed' end
  if count(at.account.packet_bytes) > const.STORED_VERDICT_BYTES
    or count(at.account.file_bytes) > const.STORED_PACKET_BYTES then return 'record_full' end
  if not given.ran_on or purpose == 'kept' then return nil end
  if purpose == 'try' then return at.ended and 'exercise_closed' or at.record_full and 'record_full' or nil end

  if on_laptop and at.policy.require_server_run then return 'server_run_required' end
  if on_laptop and redis.call('HGET', key('class'), 'paused') == '1' then return 'class_paused' end
  -- Half of the room is kept for the attempt itself, so that one which starts can finish.
  if at.record_used > 0.5 then return 'record_full' end
  if on_laptop and redis.call('ZSCORE', key('attempt_ends'), at.account.last_attempt or '') then
    return 'attempt_running'
  end
  local limit = count(at.policy.max_attempts)
  for _, member in ipairs(limit > 0 and team or {}) do
    local made, extra = unpack(redis.call('HMGET', key('account', who.exercise, member), 'attempts', 'extra_attempts'))
    if count(made) >= limit + count(extra) then return 'attempts_exhausted', {max_attempts = limit} end
  end
end

if redis.call('EXISTS', key('submission', given.id)) == 1 then return 'false' end
local at = standing.of_student({student = who.student, exercise = who.exercise, attempt = purpose ~= 'try' and given.ran_on and given.id or nil})
if not at then return cjson.encode({refused = 'exercise_closed'}) end
if space.is_short() then return space.REFUSAL end
local code, details = refusal(at)
local counts_one = at.exercise.rubric or at.exercise.hidden == '1' and at.policy.final ~= false
local can_keep = counts_one and is_attempt and not on_laptop
if can_keep and (code == 'attempts_exhausted' or code == 'record_full') then return '"keep"' end
if code then return refusals.refuse(who, code, details) end
if not given.change then return 'false' end

for _, member in ipairs(is_attempt and team or {}) do
  redis.call('HINCRBY', key('account', who.exercise, member), 'attempts', 1)
  ledger.record('attempt', {student = member, exercise = who.exercise}, '{}', {submission = given.id})
end
local packet = given.change.head.packet_sha256
local stored = 0
for name, bytes in pairs(given.blobs) do
  stored = stored + redis.call('SADD', key('blobs', who.exercise, who.student), name) * bytes
end
if given.parts then redis.call('HSET', key('packets', who.exercise, who.student), packet, given.parts) end
redis.call('HINCRBY', store.account_key(who), 'file_bytes', stored)
redis.call('HINCRBY', store.account_key(who), 'packet_bytes', const.EVENT_OVERHEAD_BYTES)
if on_laptop then redis.call('HSET', store.account_key(who), 'last_attempt', given.id) end
redis.call('RPUSH', key('submissions', who.exercise, who.student), given.id)
redis.call('HDEL', key('refused'), who.student)
ledger.record('submission', who, '{}', {submission = given.id, packet_sha256 = packet, ran_on = given.ran_on, purpose = purpose ~= 'grade' and purpose or nil})
local needs_job = attempts.commit(given.change)
redis.call('HSET', key('submission', given.id), 'submitted_at', given.submitted_at or store.now)
if is_attempt then redis.call('HSET', key('submission', given.id), 'charged', cjson.encode(team)) end
return tostring(needs_job)
