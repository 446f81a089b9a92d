-- uses: tally refusals
-- A refusal outside any session. An envelope, in ARGV[2], counts as a try at opening one.

if ARGV[2] and over_rate('sessions', given.student, SESSIONS_PER_MINUTE) then
  return refused(given, 'too_many_sessions')
end
record_refusal(given, given.codes, ARGV[2])
