"""Episodes and attempts in the store, with no world behind them."""

from dataclasses import replace

import pytest

from labhour_core.results.grades import Grade, ScoredCheck
from labhour_store.keys import key
from labhour_store.work.episodes import Draw, EpisodeEnding, Place, RecordedCall
from tests.helpers import envelope
from tests.store.calls import call, refusal_of

LAB = "0" * 64


@pytest.fixture
def begin(store, cast):
    cast.exercise()

    def begin(student="student", attempt=None, slot=0):
        holder = store.students.holder(cast.student(student))
        place = attempt and Place(attempt, slot)
        draw = store.attempts.get(attempt).slots[slot].draw if attempt else Draw.fresh("task")
        return store.episodes.begin(holder, envelope(), draw, LAB, place)

    return begin


def started(store, student="student"):
    attempt = store.attempts.start("ex", student, "laptop")
    store.attempts.draw(attempt, ["a", "b"], 2)
    return attempt


@pytest.mark.parametrize("result", [{"n": 1}, "x" * 200_000, "lhs_" + "0" * 40])
def test_a_call_is_read_back_exactly_and_no_key_is_in_the_ledger(store, cast, begin, result):
    episode = store.episodes.get(begin().session_id)
    made = RecordedCall("get", {"id": 1}, 200, result)
    store.episodes.record_call(episode, made, 1.0)
    assert store.episodes.calls(store.episodes.events(episode)) == [made]
    assert "lhs_0" not in str(cast.events("tool")) and len(str(cast.events("tool"))) < 1000


def test_a_call_is_recorded_only_in_its_turn_and_before_the_end(store, begin):
    stale = store.episodes.get(begin().session_id)
    made = RecordedCall("get", {}, 200, 1)
    store.episodes.record_call(stale, made, 1.0)
    assert refusal_of(store.episodes.record_call, stale, made, 1.0) == "store_unavailable"
    ended = store.episodes.end(stale.id, EpisodeEnding("first"))
    assert refusal_of(store.episodes.record_call, ended, made, 1.0) == "unknown_session"
    assert store.episodes.end(stale.id, EpisodeEnding("second")).ending.answer == "first"
    assert store.episodes.calls(store.episodes.events(ended)) == [made]


def test_only_a_regrade_replaces_an_episodes_grade(store, begin):
    episode = store.episodes.end(begin().session_id, EpisodeEnding())
    scores = []
    for earned, regrade in ((1, False), (2, False), (3, True)):
        store.episodes.grade(episode, Grade((ScoredCheck("c", earned, 4),)), regrade=regrade)
        scores.append(store.episodes.get(episode.id).graded().grade.score)
    assert scores == [0.25, 0.25, 0.75]


def test_an_attempts_seeds_are_drawn_once_and_each_slot_is_begun_once(store, begin, cast):
    cast.student()
    attempt = started(store)
    slots = store.attempts.get(attempt).slots
    store.attempts.draw(attempt, ["other"], 1)
    assert store.attempts.get(attempt).slots == slots
    assert sorted(slot.draw.task for slot in slots) == ["a", "a", "b", "b"]
    assert len({slot.draw.seed for slot in slots}) == 4
    assert begin(attempt=attempt) and begin(attempt=attempt) is None
    assert "task" not in cast.events("session")[0]


def test_an_attempt_counts_against_the_team_at_its_start(store, cast):
    cast.exercise(max_attempts=1)
    for student in ("a", "b", "c", "d"):
        cast.student(student)
    store.exercises.form_teams("ex", [["a", "b"]], "")
    store.attempts.end(started(store, "a"))
    store.exercises.form_teams("ex", [["b", "c"]], "")
    for student in ("a", "b", "c"):
        assert refusal_of(started, store, student) == "attempts_exhausted"
    store.exercises.form_teams("ex", [["c", "d"]], "")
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


def test_an_idle_attempt_joins_the_line_by_itself(store, cast, begin):
    cast.student()
    attempt = started(store)
    store.attempts.end_idle()
    assert store.grading.claim("student") is None
    assert refusal_of(started, store) == "attempt_running"
    store.db.redis.zadd(key("attempt_ends"), {attempt: 0})
    store.attempts.end_idle()
    assert store.grading.claim("student").submission == attempt
    assert begin(attempt=attempt) is None


@pytest.mark.parametrize("change", [{"open": False}, {"opens_at": 2**42}], ids=["closed", "not yet open"])
def test_no_attempt_and_no_practice_begins_unless_the_exercise_is_open(store, begin, change):
    store.exercises.save(replace(store.exercises.get("ex"), **change), "set")
    assert refusal_of(begin) == refusal_of(started, store) == "exercise_closed"
    assert store.accounts.get("ex", "student").attempts == 0


def test_an_episode_that_has_ended_gets_no_more_model_calls(store, begin):
    session = begin()
    store.episodes.end(session.session_id, EpisodeEnding())
    assert refusal_of(call, store, session) == "invalid_key"


def test_a_slot_that_is_reopened_is_run_only_once_more(store, cast, begin):
    cast.student()
    attempt = started(store)
    begin(attempt=attempt)
    first_try = store.attempts.get(attempt).slots[:1]
    store.attempts.reopen(attempt, first_try)
    assert begin(attempt=attempt)
    assert begin(attempt=attempt) is None
    store.attempts.reopen(attempt, first_try)  # as a request that was sent twice would
    assert begin(attempt=attempt) is None


def test_an_attempt_cannot_be_reopened_while_it_waits_for_its_verdict(store, cast):
    cast.exercise()
    cast.student()
    attempt = started(store)
    store.attempts.end(attempt)
    assert refusal_of(store.attempts.reopen, attempt, []) == "attempt_running"
    cast.grade("student", "error")
    store.attempts.reopen(attempt, [])
    assert store.attempts.get(attempt).is_open


def test_an_attempt_that_goes_on_is_not_ended_as_idle(store, cast, begin):
    cast.student()
    attempt = started(store)
    store.db.redis.zadd(key("attempt_ends"), {attempt: 0})
    begin(attempt=attempt)
    store.attempts.end_idle()
    assert store.attempts.get(attempt).is_open
