from collections import Counter
from datetime import timedelta

import pytest

from labhour_core.labs.packets import pack
from labhour_core.limits import (
    MIB,
    PENDING_SUBMISSIONS,
    SANDBOX_RETRIES,
    STORED_PACKET_BYTES,
    STORED_VERDICT_BYTES,
    SUBMISSIONS_PER_MINUTE,
)
from labhour_episodes.attempt import Regrade
from labhour_grader.worker import job, service
from labhour_store.keys import key
from tests.helpers import eventually, verdict
from tests.store.calls import refusal_of


@pytest.fixture
def submit(store, cast):
    cast.exercise()

    def submit(student="student", packet=b"zip"):
        cast.student(student)
        return store.attempts.submit("ex", student, packet)

    return submit


def jobs(store):
    return [one.args[0] for one in store.grading.queues["quick"].jobs]


def time_passes(store):
    for student in store.db.redis.zrange(key("due"), 0, -1):
        store.db.redis.zadd(key("due"), {student: 0})
    store.grading.sweep("grader", "up")


def test_a_flood_from_one_student_takes_one_place_in_line(store, submit):
    ids = [submit() for _ in range(SUBMISSIONS_PER_MINUTE)]
    submit("other")
    assert refusal_of(submit) == "too_many_submissions"
    claim = store.grading.claim("student")
    assert claim.submission == ids[0]
    assert store.grading.claim("student") is None
    store.attempts.finish(claim, verdict("fail"))
    assert jobs(store) == ["student", "other", "student"]


def test_a_lost_job_is_added_again(store, submit):
    submit()
    store.grading.queues["quick"].empty()
    store.grading.sweep("grader", "up")
    assert jobs(store) == []
    time_passes(store)
    assert jobs(store) == ["student"]


def test_a_grader_that_was_given_up_for_dead_cannot_add_a_second_verdict(store, cast, submit, agrees):
    submission = submit()
    slow = store.grading.claim("student")
    time_passes(store)
    fresh = store.grading.claim("student")
    assert fresh.tries == 2
    for claim, result in ((slow, "fail"), (fresh, "pass"), (fresh, "fail"), (slow, "fail")):
        store.attempts.finish(claim, verdict(result))
    assert [event["verdict"] for event in cast.events("verdict")] == ["pass"]
    assert store.submissions.get(submission).verdict == "pass"
    assert store.grading.backlog() == 0
    agrees()


def test_putting_off_is_no_attempt(store, submit):
    submit()
    store.grading.put_off(store.grading.claim("student"), 1000)
    time_passes(store)
    assert store.grading.claim("student").tries == 1


def test_a_patch_that_the_sandbox_never_answers_for_is_not_retried_for_ever(store, submit, agrees):
    def gradings_until_left_alone():
        for done in range(100):
            if (claim := store.grading.claim("student")) is None:
                return done
            store.attempts.finish(claim, verdict("error"), awaits_sandbox=True)
            for waiting in store.attempts.awaiting_sandbox():
                store.attempts.advance(waiting, Regrade())
        return None

    submission = submit()
    assert gradings_until_left_alone() == 1 + SANDBOX_RETRIES
    store.attempts.advance(submission, Regrade())
    assert gradings_until_left_alone() == 1 + SANDBOX_RETRIES
    agrees()


def test_a_regrade_replaces_the_verdict_and_keeps_the_old_one(store, cast, submit, agrees):
    submission = submit()
    cast.grade("student", "pass")
    for _ in range(2):
        store.attempts.advance(submission, Regrade())
    cast.grade("student", "fail")
    assert store.grading.claim("student") is None
    assert [one.verdict for _, one in store.submissions.gradings(submission)] == ["pass", "fail"]
    assert store.room.passed("ex") == set()
    agrees()


def test_a_students_packets_cannot_fill_the_store_and_the_same_file_counts_once(store, submit):
    submit()
    store.db.redis.hincrby(key("account", "ex", "student"), "file_bytes", STORED_PACKET_BYTES - 2 * MIB)
    for number in range(10):
        submit(packet=pack({"data": bytes(MIB), "note": b"%d" % number}))
    submit(packet=pack({"data": b"1" * MIB}))
    assert refusal_of(submit) == "record_full"
    submit("other")


def test_a_students_verdicts_cannot_fill_redis(store, submit):
    submit()
    store.db.redis.hincrby(key("account", "ex", "student"), "packet_bytes", STORED_VERDICT_BYTES)
    assert refusal_of(submit) == "record_full"


def test_grading_goes_on_in_a_full_store(store, cast, submit):
    submission = submit()
    store.db.redis.config_set("maxmemory", 1)
    cast.grade("student", "pass")
    assert store.submissions.get(submission).verdict == "pass"


@pytest.mark.parametrize(("real", "score"), [("pass", 1), ("fail", 0)])
def test_an_error_never_replaces_a_real_verdict(store, cast, submit, agrees, real, score):
    submission = submit()
    cast.grade("student", real)
    store.attempts.advance(submission, Regrade())
    cast.grade("student", "error")
    found = store.submissions.get(submission)
    assert (found.verdict, found.score, found.pending) == (real, score, False)
    assert found.regrade_error.message == "The sku is wrong."
    assert [event["verdict"] for event in cast.events("verdict")] == [real]
    agrees()
    store.attempts.advance(submission, Regrade())
    cast.grade("student", "fail")
    assert store.submissions.get(submission).regrade_error is None


def test_evidence_rests_on_the_team_at_the_time_of_submission(store, cast, submit):
    for student in ("student", "first", "second", "third"):
        cast.session(student)
    store.exercises.form_teams("ex", [["student", "first", "third"]], "")
    store.exercises.form_teams("ex", [["third"]], "")
    submission = store.submissions.get(submit())
    cast.session("first")
    store.exercises.form_teams("ex", [["student", "second"]], "")
    assert store.submissions.team(submission) == ["student", "first"]
    assert [event.student for event in store.submissions.evidence(submission)] == ["student", "first"]
    assert store.submissions.team(store.submissions.get(submit())) == ["student", "second"]


@pytest.mark.parametrize("later", [0, 24, 25, 26, 60])
def test_evidence_ends_at_the_submission_however_much_came_after(store, cast, submit, later):
    def note(count, action):
        for _ in range(count):
            store.ledger.note(None, action, student="student", exercise="ex")

    note(30, "before")
    submission = store.submissions.get(submit())
    note(later, "after")
    assert [event.action for event in store.submissions.evidence(submission)] == ["before"] * 30


def test_a_grader_that_only_stalled_uses_up_no_try(store, submit):
    submit()
    for _ in range(5):
        stalled = store.grading.claim("student")
        time_passes(store)
        store.attempts.finish(stalled, verdict("pass"))
    assert store.grading.claim("student").tries == 1


def test_a_hold_is_renewed_for_as_long_as_its_grading_goes_on(store, submit, monkeypatch):
    def slow_grading(hold):
        for _ in range(2):
            store.db.redis.zadd(key("due"), {"student": 0})
            eventually(lambda: store.db.redis.zscore(key("due"), "student") > store.db.now(), seconds=30)
        store.grading.sweep("grader", "up")
        store.attempts.finish(hold, verdict("pass"))

    monkeypatch.setattr(job, "surroundings", lambda: (None, store, None))
    monkeypatch.setattr(job, "_limit_this_process", lambda: None)
    monkeypatch.setattr(job, "_RENEW_SECONDS", 0.05)
    monkeypatch.setattr(job, "grade_held", slow_grading)
    submission = submit()
    job.grade_next("student")
    assert store.submissions.get(submission).verdict == "pass"


def test_a_slow_submission_is_left_to_the_slow_workers(store, submit):
    submission = submit()
    store.grading.pass_on(store.grading.claim("student"), "slow")
    assert store.grading.claim("student") is None
    assert [one.args for one in store.grading.queues["slow"].jobs][-1] == ["student", "slow"]
    assert store.grading.claim("student", "slow")[3:] == (submission, 1)


def test_a_slow_patch_gives_way_to_quick_work_but_not_for_ever(store, submit, monkeypatch):
    monkeypatch.setattr(service, "surroundings", lambda: (None, store, None))
    submit()
    store.grading.enqueue("other", "slow")
    assert service._wanted(Counter(quick=4)) == []
    [waiting] = store.grading.queues["slow"].jobs
    waiting.enqueued_at -= timedelta(minutes=1)
    waiting.save()
    assert service._wanted(Counter(quick=4)) == ["slow"]


def test_a_students_line_has_a_limit_however_slowly_it_was_filled(store, submit):
    store.db.redis.rpush(key("todo", "student"), *(f"earlier{n}" for n in range(PENDING_SUBMISSIONS - 1)))
    submit()
    assert refusal_of(submit) == "too_many_submissions"


@pytest.mark.parametrize("results", [("fail", "pass"), ("pass", "fail")])
def test_one_pass_among_a_students_submissions_counts_in_the_room(store, cast, submit, results):
    for result in results:
        submit()
        cast.grade("student", result)
    assert (store.room.passed("ex"), store.room.stuck("ex")) == ({"student"}, {})


def test_a_regrade_gets_a_job_and_costs_the_student_nothing(store, cast, submit):
    def charged():
        return store.db.redis.hget(key("account", "ex", "student"), "packet_bytes"), store.room.board(
            "ex"
        ).codes

    submission = submit()
    cast.grade("student", "fail")
    store.grading.queues["quick"].empty()
    before = charged()
    store.attempts.advance(submission, Regrade())
    assert jobs(store) == ["student"]
    cast.grade("student", "fail")
    assert charged() == before
