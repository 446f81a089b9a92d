"""Format 3 of the store: every Redis key, and how API keys are made and hashed.

A key is `lh:<family>[:<part>…]`. X is an exercise id, which has no colon, and S a student id; either is
empty in an event that has none. Times are milliseconds on Redis's clock. A change to what a key holds
needs a new FORMAT and a step in migrations/.

A backup has every key but the short-lived ones, which are those that expire and those of `SHORT_LIVED`.
Removing a rehearsal takes every key whose name has one of its X or S, and every key in their `owned` sets.

    format              string   FORMAT
    upgrading           string   the format that the data still has, until its migrations are done
    class               hash     paused, fixture_only, timezone
    roll                list     student ids, in the order of enrolment
    students            hash     S -> Student as JSON
    keys, key_of        hash     a student's key hash -> S, and back
    staff, staff_keys   hash     id -> Member as JSON, and a member's key hash -> id
    logins:KEY_HASH     zset     a browser's token's hash -> when it signed in. It expires
    connected           set      students who have used their key
    exercises           list     exercise ids, oldest first
    exercise:X          hash     lab, policy, open, epoch, started_at, opens_at, closes_at, and
                                 section_times: section -> its opens_at and closes_at, as JSON;
                                 unset: keys of the policy, with spaces between; attempts_held: why they wait;
                                 hidden, released, had_live, tasks_of, rubric, keeps_rubric
                                 (see exercises.py), final_secret
    teams:X             hash     S -> the team's members as JSON
    overrides:X         hash     S -> score, reason and time as JSON
    comments:X          hash     S -> text
    marks:X             hash     S -> the Marks of their uploads, as JSON
    line_comments:X     hash     S -> the LineComments on their uploads, as JSON
    appeals:X           hash     S -> the thread of their appeal, as JSON
    account:X:S         hash     a meter of live calls; extra_turns, extra_tokens, volunteer,
                                 extra_nanodollars, model:NAME:WHAT (see spending.py),
                                 extension_minutes, event_bytes, packet_bytes (of verdicts), file_bytes
    spend:X             hash     a meter of the class's live calls; and removed_turns, removed_tokens and
                                 removed_nanodollars, the part that erased students or no allowance paid
    course_spend        hash     nanodollars, held_nanodollars, cap_nanodollars; and removed_nanodollars, the
                                 part whose events have since been removed
    session:ID          hash     a meter; the envelope's limits, student, exercise, epoch, owner, closed,
                                 and unpaid, if a cap refused a call of its graded episode
    sessions:X:S        list     session ids

A meter has `turns` and `tokens` for settled calls, and `held_turns` and `held_tokens` for running ones.
A meter of live calls has `nanodollars` and `held_nanodollars` too.

    ledger              stream   kind, student, exercise, session, and the JSON objects data and more
    trail:X:S           list     ledger ids; each event is in exactly one trail
    trails              set      X:S
    floods, flood_ends  hash, zset   repeats of a refusal that are not yet in the ledger

    leases, lease_ends  hash, zset   call id -> lease as JSON, and when it expires
    flight:S            set      the student's queued and running calls; S is a session that the server runs,
                                 for that session's
    behind:S            list     calls that wait for those
    slots:U, queue:U    set, list    live calls that hold a slot of the upstream U, and that wait for one
    upstreams           set      each U so far
    holds               zset     U -> when it may be called again
    troubles            hash     model -> its latest call's Trouble as JSON

    blobs:X:S           set      the SHA-256 of each file in the blob folder that is theirs
    packets:X:S         hash     a packet's SHA-256 -> the blob that lists its files, unless it is one blob
    owned:X:S           set      the whole names of their keys that are named by an id, not by X and S
    transcripts:X:S     hash     SESSION:TIME:SHA256 -> the size of that blob of the session's words
    erasing:S           set      the blobs of a student whose erasure is not finished, and an empty name
    labs                hash     a lab's name -> its last good version, and any fault of its folder, as JSON

    submission:ID       hash     student, exercise, submitted_at, packet_sha256, ran_on, revision, pending,
                                 verdict, summary, regrade_error; the grader's attempts, slow, sandbox_misses;
                                 purpose, hidden, figures, previewing, preview, and charged: whose attempt it
                                 uses, while it runs. A final run's ID is `final-` and its upload's
    choices:X           hash     S -> a time, a space and the upload that their team named then
    baselines:X         hash     a name on the leaderboard -> its submission
    regrades:X          zset     a regrade's time and submissions, as JSON -> that time
    submissions:X:S     list     submission ids
    credits:X:S         hash     a submission of an earlier team of theirs -> that team's closing time, or 0
    gradings:ID         list     a time, a space and a verdict as JSON, oldest first
    todo:S              list     submissions to grade
    due, claims         zset, hash   S -> when to suspect that its job is lost, and who is grading
    agent_todo:S, agent_due, agent_claims       the same, for attempts whose agents the server is to run
    sandbox_has         string   the names of its packages and modules, as JSON
    digests:X:S         hash     submission id -> its team and its files' digests, by which copies are told
    awaiting_sandbox    set      submissions to grade again when the sandbox is back

    awaiting_edit       set      the server's attempts to run again when their lab is edited
    episode:ID          hash     by its session's id: student, exercise, task, seed, ticket, lab_sha256,
                                 attempt, part_of, ran_on, hidden,
                                 first and last (its part of the trail), head, calls,
                                 bytes, fault:BLAME, ended_at, end, grade, changes, replayed.
                                 Its session's hash has task, attempt, ran_on, hidden and graded_on too
    running             zset     episodes that have not ended -> when they began
    attempt:ID          hash     by its submission's id: state, and each run by its number, as JSON
    attempt_ends        zset     a laptop's running attempt -> its time to finish
    attempt_account:X:S hash     the meter and the bytes of account:X:S, for the sessions of attempts.
                                 account:X:S has attempts, extra_attempts and last_attempt
    staff_account:X:S   hash     the same, for final runs, reruns and baselines, which no allowance limits
    latest:X:S          hash     task -> the last scored episode's checks, as JSON
    fault:X             string   the latest traceback of the exercise's world, as JSON

    lms, lms_…                                          the LMS; see lms.py
    codes:X, clocks:X, passed:X, failing:X              what the board shows
    refused, refused_in                                 S -> a refusal's codes, and whose boards show it
    rate:…, wake:…, probe:…, graders, sandbox, alive, RQ's  short-lived, and in no backup
"""

import hashlib
import secrets
from typing import NamedTuple

FORMAT = 3
PREFIX = "lh:"
SHORT_LIVED = ("rate", "wake", "probe", "graders", "sandbox", "alive")
"""Families of keys."""
OF_AN_EXERCISE = (
    *("exercise", "teams", "overrides", "comments", "spend", "fault", "lms_sent"),
    *("marks", "line_comments", "appeals"),
    *("choices", "baselines", "regrades", "codes", "clocks", "passed", "failing"),
)
OF_AN_ACCOUNT = (
    *("account", "attempt_account", "staff_account", "sessions", "trail", "blobs", "owned", "transcripts"),
    *("submissions", "packets", "credits", "digests", "latest"),
)
"""The families that are named by X, and by X and S. Removing an exercise takes them."""

STUDENT_KEY_PREFIX = "lh_"
SESSION_KEY_PREFIX = "lhs_"
# A student may type the key from a paper slip, so it has no characters that look alike.
_LEGIBLE = "abcdefghjkmnpqrstuvwxyz23456789"


class Opened(NamedTuple):
    session_id: str
    api_key: str


def key(*parts: str) -> str:
    return PREFIX + ":".join(parts)


def new_student_key() -> str:
    return STUDENT_KEY_PREFIX + "".join(secrets.choice(_LEGIBLE) for _ in range(22))


def new_session_key() -> str:
    return SESSION_KEY_PREFIX + secrets.token_hex(20)


def digest(api_key: str) -> str:
    """All that is stored of a key. A session's id is its key's digest."""
    return hashlib.sha256(api_key.encode(errors="replace")).hexdigest()[:32]
