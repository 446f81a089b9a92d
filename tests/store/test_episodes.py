"""Episodes and attempts in the store, with no world behind them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from labhour_core.models.offer import Usage
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_episodes.attempt import Drawn, Ended, Scored
from labhour_episodes.steps import Ending, Executed, Reply, interrupted
from labhour_store import Settlement
from labhour_store.keys import key
from labhour_store.work import attempts
from labhour_store.work.episodes import Opening
from labhour_store.work.pulse import Pulse
from tests.helpers import envelope
from tests.store.calls import ask, call, refusal_of

LAB = "0" * 64
MADE = Executed("get", {}, 200, 1)


@pytest.fixture
def begin(store, cast):
    cast.exercise()

    def begin(student="student", attempt=None, slot=0):
        opening = Opening(store.students.holder(cast.student(student)), envelope())
        if attempt is None:
            return store.episodes.practise(opening, "task", 1, LAB)
        found = store.attempts.get(attempt)
        return store.episodes.begin_run(opening, found, found.runs[slot], found.graded_on)

    return begin


def started(store, student="student", graded_on="scripted", runs=4):
    drawn = Drawn(tuple((f"task{n % 2}", 2**127 + n) for n in range(runs)))
    return store.attempts.start("ex", student, "laptop", LAB, graded_on, drawn=drawn)


@pytest.mark.parametrize("result", [{"n": 1}, "x" * 200_000, "lhs_" + "0" * 40])
def test_a_call_is_read_back_exactly_and_no_key_is_in_the_ledger(store, cast, begin, result):
    ledger, made = store.episodes.ledger(begin().session_id), Executed("get", {"id": 1}, 200, result)
    assert ledger.add_call(ledger.position(), made, 1.0)
    assert ledger.steps() == [made]
    assert "lhs_0" not in str(cast.events("tool")) and len(str(cast.events("tool"))) < 1000


def test_a_call_is_recorded_only_in_its_turn_and_before_the_end(store, begin):
    ledger = store.episodes.ledger(begin().session_id)
    stale = ledger.position()
    assert [ledger.add_call(stale, MADE, 1.0) for _ in range(2)] == [True, False]
    ledger.end(Ending("first"))
    ledger.end(Ending("second"))
    ledger.add_fault(interrupted("Too late"))
    assert not ledger.add_call(ledger.position(), MADE, 1.0)
    assert ledger.steps() == [MADE, Ending("first")]


def test_only_a_regrade_replaces_an_episodes_grade(store, begin):
    episode, scores = store.episodes.get(begin().session_id), []
    for earned, regrade in ((1, False), (2, False), (3, True)):
        store.episodes.grade(
            episode, Grade.of([ScoredCheck("c", earned, 4)])._replace(task="t"), regrade=regrade
        )
        scores.append(store.episodes.get(episode.id).grade.score)
    assert scores == [0.25, 0.25, 0.75]


def test_twenty_servers_begin_a_run_once(store, begin, cast):
    cast.student()
    attempt = started(store)
    with ThreadPoolExecutor(20) as pool:
        begun = list(pool.map(lambda _: begin(attempt=attempt), range(20)))
    [session] = cast.events("session")
    assert [one.session_id for one in begun if one] == [session["session"]] and "task" not in session
    assert store.attempts.get(attempt).runs[3].seed == 2**127 + 3


def test_a_large_attempt_writes_only_the_run_that_changed(store, begin, cast, monkeypatch):
    cast.student()
    attempt, written, whole = started(store, runs=500), [], attempts.stored_body
    monkeypatch.setattr(attempts, "stored_body", lambda *given: written.append(whole(*given)) or written[-1])
    store.attempts.advance(attempt, Scored(begin(attempt=attempt, slot=7).session_id, None))
    assert [sorted(body) for body in written] == [["7", "state"]] * 2


def test_an_attempt_counts_against_the_team_at_its_start(store, cast):
    exercise = cast.exercise(max_attempts=1)
    for student in ("a", "b", "c", "d"):
        cast.student(student)
    store.exercises.form_teams("ex", [["a", "b"]], "")
    store.attempts.advance(started(store, "a"), Ended())
    store.exercises.form_teams("ex", [["b", "c"]], "")
    for student in ("a", "b", "c"):
        assert refusal_of(started, store, student) == "attempts_exhausted"
        assert store.accounts.attempts_left(exercise, student) == 0
    store.exercises.form_teams("ex", [["c", "d"]], "")
    assert store.accounts.attempts_left(exercise, "c") == 1
    assert started(store, "c")


def test_an_accepted_attempt_outlasts_the_closing_time_and_practice_does_not(store, cast, begin):
    practice, attempt = begin(), started(store)
    cast.exercise(closes_at=store.db.now() - 1)
    assert call(store, begin(attempt=attempt)).backend == "fixture"
    assert refusal_of(call, store, practice) == "exercise_closed"


def test_practice_cannot_use_up_an_attempts_stored_bytes(store, begin):
    practice = begin()
    store.db.redis.hset(key("account", "ex", "student"), "event_bytes", 10**9)
    assert refusal_of(call, store, practice) == "record_full"
    assert call(store, begin(attempt=started(store)))


def test_a_laptop_has_one_attempt_at_a_time_and_one_that_has_ended_is_in_line(store, cast, begin):
    cast.student()
    attempt = started(store)
    assert store.grading.claim("student") is None
    assert refusal_of(started, store) == "attempt_running"
    store.attempts.advance(attempt, Ended())
    assert store.grading.claim("student").submission == attempt
    assert begin(attempt=attempt) is None


@pytest.mark.parametrize("change", [{"open": False}, {"opens_at": 2**42}], ids=["closed", "not yet open"])
def test_no_attempt_and_no_practice_begins_unless_the_exercise_is_open(store, begin, change):
    store.exercises.save(replace(store.exercises.get("ex"), **change), "set")
    assert refusal_of(begin) == refusal_of(started, store) == "exercise_closed"
    assert store.accounts.get("ex", "student").attempts == 0


def test_an_episode_that_has_ended_gets_no_more_model_calls(store, begin):
    session = begin()
    store.episodes.ledger(session.session_id).end(Ending())
    assert refusal_of(call, store, session) == "invalid_key"


@pytest.mark.parametrize("name", ["fixture", "fixture:slow", "live", "default", "gpt-any"])
@pytest.mark.parametrize(("graded_on", "backend"), [("live", "live"), ("scripted", "fixture")])
def test_the_kind_that_an_attempt_is_graded_on_answers_any_name(store, cast, begin, name, graded_on, backend):
    cast.exercise(live="all")
    cast.student()
    assert call(store, begin(attempt=started(store, graded_on=graded_on)), model=name).backend == backend


def kinds(store, session):
    return [type(step).__name__ for step in store.episodes.ledger(session.session_id).steps()]


def test_a_service_that_starts_tells_the_running_episodes_as_of_its_last_beat(store, begin):
    before = Pulse(store.db, store.attempts, "proxy")
    before.beat()
    running, ended = begin(), begin()
    ledger = store.episodes.ledger(running.session_id)
    store.episodes.ledger(ended.session_id).end(Ending())
    ledger.add_call(ledger.position(), MADE, 1)
    before.beat()
    last_beat = store.db.now()
    while store.db.now() == last_beat:
        pass
    ledger.add_call(ledger.position(), MADE, 1)
    assert kinds(store, running) == ["Executed", "Executed"]
    Pulse(store.db, store.attempts, "proxy").beat()
    assert [kinds(store, one) for one in (running, ended, begin())] == [
        ["Executed", "Fault", "Executed"],
        ["Ending"],
        [],
    ]


def test_a_failed_request_is_held_against_its_own_episode_alone(store, begin):
    pulse = Pulse(store.db, store.attempts, "tools")
    pulse.beat()
    failed, other = begin(), begin()
    pulse.fail(failed.session_id)
    assert (kinds(store, failed), kinds(store, other)) == (["Fault"], [])


def test_waiting_behind_ones_own_calls_is_no_fault_of_the_stacks(store, cast, begin):
    cast.exercise(second_call="wait", queue_timeout_seconds=1)
    session = begin()
    first = store.calls.admit(ask(session))
    assert refusal_of(call, store, session) == "queue_timeout"
    store.calls.settle(first.id, Settlement("ok", Usage(1, 1), 1))
    assert store.episodes.ledger(session.session_id).steps() == [Reply(tokens=2)]
