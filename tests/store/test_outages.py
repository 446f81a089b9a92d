"""Redis that stands still, restarts or is asked for much at once, and the guards on students' writes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from labhour_core.errors import Refusal
from labhour_core.limits import MIB, TOOL_CALLS_PER_MINUTE
from labhour_core.models.offer import Usage
from labhour_store import Settlement, Store, StoreError
from labhour_store.connection import Connection
from labhour_store.keys import key
from tests.helpers import eventually
from tests.store.calls import ask, call, refusal_of, standing_still, state


@pytest.fixture
def impatient(store):
    """Another proxy's store, which gives up on Redis after a moment."""
    with closing(Store(Connection(store.db.url, timeout=0.3))) as other:
        yield other


def persist(action):
    eventually(lambda: action() or True, ignoring=StoreError)


def test_a_call_answered_while_redis_stood_still_is_recorded_as_answered(store, cast, impatient, agrees):
    cast.exercise(live="all")
    running = store.calls.admit(ask(cast.session(), "live", prompt_tokens=16))
    for _ in range(5):
        persist(impatient.calls.reap)
    # Its lease runs out during the pause, and Redis then finds a reaping ahead of the ending.
    store.db.redis.zadd(key("lease_ends"), {running.id: store.db.now() + 1})
    with standing_still(store):
        with pytest.raises(StoreError):
            impatient.calls.reap()
        impatient.calls.settle(running.id, Settlement("ok", Usage(16, 889), 1))
    store.calls.reap()
    persist(impatient.calls.reap)
    assert [(event["outcome"], event["tokens"]) for event in cast.events("call")] == [("ok", 905)]
    agrees()


def test_a_dead_proxys_call_is_abandoned_after_a_few_reapings_and_no_sooner(store, cast):
    cast.exercise()
    running = store.calls.admit(ask(cast.session()))
    store.db.redis.zadd(key("lease_ends"), {running.id: store.db.now()})
    for _ in range(4):
        store.calls.reap()
    assert state(store, running.id) == "running"
    store.calls.reap()
    assert [event["outcome"] for event in cast.events("call")] == ["abandoned"]


def test_a_call_that_redis_admitted_too_late_to_be_sent_costs_nothing(store, cast, impatient, agrees):
    cast.exercise(live="all")
    session = cast.session()
    call(store, cast.session("other"))  # so that Redis knows the script
    persist(impatient.calls.reap)
    asked = ask(session, "live")
    with standing_still(store), pytest.raises(StoreError):
        impatient.calls.admit(asked)
    eventually(lambda: store.db.redis.get(key("rate", "calls", "student")))
    persist(impatient.calls.reap)
    assert (state(store, asked.id), cast.events("call", student="student")) == (None, [])
    assert store.sessions.status(session.api_key)["turns_used"] == 0
    agrees()


def test_calls_at_once_each_get_their_own_answer_though_redis_forgot_its_scripts(store, cast, agrees):
    cast.exercise()
    sessions = {f"s{n}": cast.session(f"s{n}") for n in range(30)}
    store.db.redis.lpush(key("rate", "calls", "s7"), "of the wrong type")
    store.db.redis.script_flush()

    def student_of(session):
        with suppress(StoreError):
            return call(store, session).student

    with ThreadPoolExecutor(30) as pool:
        answers = list(pool.map(student_of, sessions.values()))
    assert answers == [None if name == "s7" else name for name in sessions]
    assert len(cast.events("call")) == 29
    agrees()


def test_an_ending_that_breaks_its_script_stops_no_reaping(store, cast, caplog):
    cast.exercise()
    running = store.calls.admit(ask(cast.session()))
    store.db.redis.hset(key("leases"), running.id, "{")
    store.calls.settle(running.id, Settlement("ok", Usage(1), 1))
    assert "settle.lua" in caplog.records[-1].fields["place"]
    store.calls.reap()


def test_every_write_of_a_students_stops_while_there_is_room_for_the_instructors(store, cast, agrees):
    exercise = cast.exercise()
    session = cast.session()
    store.db.redis.set("ballast", bytes(30 * MIB))
    store.db.redis.config_set("maxmemory", int(store.room.memory()[0] / 0.95))
    before = store.ledger.last_id()
    for write in (
        cast.session,
        lambda: cast.session(max_turns=0),
        lambda: call(store, session),
        lambda: store.calls.screen(session.api_key, MIB),
        lambda: store.calls.refuse(session.api_key, Refusal("invalid_request", "")),
        lambda: store.sessions.admit_tool_call(session.session_id),
        lambda: store.attempts.submit("ex", "student", b"packet"),
        store.db.require_space,
    ):
        with pytest.raises(Refusal, match="store is full"):
            write()
    assert store.ledger.last_id() == before
    store.exercises.update("ex", lambda _: replace(exercise, open=False), "close")
    agrees()


def test_no_worker_is_started_while_redis_is_past_its_limit(store):
    store.db.redis.config_set("maxmemory", 1)
    with pytest.raises(Refusal, match="store is full"):
        store.grading.sweep("grader", "none")


def test_a_closed_exercise_takes_no_packet(store, cast):
    cast.exercise()
    cast.student()
    store.exercises.update("ex", lambda old: replace(old, open=False), "close")
    assert refusal_of(store.attempts.submit, "ex", "student", b"packet") == "exercise_closed"
    assert (cast.events("submission"), store.grading.backlog()) == ([], 0)


def test_a_students_tool_calls_are_limited_over_all_their_sessions(store, cast):
    cast.exercise()
    ids = [cast.session(name).session_id for name in ("student", "student", "other")]
    for number in range(TOOL_CALLS_PER_MINUTE):
        store.sessions.admit_tool_call(ids[number % 2])
    assert refusal_of(store.sessions.admit_tool_call, ids[0]) == "too_many_calls"
    assert 0 < store.db.redis.ttl(key("rate", "tools", "student")) <= 60
    store.sessions.admit_tool_call(ids[2])


@pytest.mark.parametrize(("calls_per_minute", "fit"), [(20, 8), (300, 8), (600, 16)])
def test_large_requests_are_limited_in_bytes_before_they_are_read(store, cast, calls_per_minute, fit):
    cast.exercise(calls_per_minute=calls_per_minute)
    session = cast.session()
    for _ in range(fit):
        store.calls.screen(session.api_key, 4 * MIB)
    with pytest.raises(Refusal, match="large requests") as caught:
        store.calls.screen(session.api_key, 1)
    assert (caught.value.code, caught.value.status) == ("too_many_calls", 429)
    assert cast.events("refusal")[0]["codes"] == ["too_many_calls"]
    store.calls.screen(cast.session("other").api_key, 4 * MIB)


def test_one_who_is_over_the_rate_has_no_large_request_read(store, cast):
    cast.exercise(calls_per_minute=1)
    session = cast.session()
    store.calls.screen(session.api_key, MIB)
    call(store, session)
    assert refusal_of(store.calls.screen, session.api_key, MIB) == "too_many_calls"
