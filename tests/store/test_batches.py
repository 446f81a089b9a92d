"""Scripts that run as one in lua/batch.lua do what they would have done one after another."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from labhour_core.limits import LARGE_REQUEST_BYTES_PER_MINUTE
from labhour_core.models.offer import Usage
from labhour_store import Call, Settlement, as_refusal
from labhour_store.batches import BATCHED
from labhour_store.keys import key
from labhour_store.scripts import FILES
from tests.helpers import eventually
from tests.store.calls import ask, call, standing_still, state


def together(store, *actions):
    """What each returns or raises when all wait, in this order, behind a reaping that is not yet answered."""
    waiting = store.db._batches._asked.qsize
    with ThreadPoolExecutor(len(actions)) as pool, standing_still(store):
        store.db.send("reap", {"up_to": 0})
        eventually(lambda: waiting() == 0)
        futures = []
        for action in actions:
            futures.append(pool.submit(action))
            eventually(lambda: waiting() == len(futures))
    return [future.exception() or future.result() for future in futures]


def admitting(store, session, model="fixture", **more):
    return partial(store.calls.attempt, ask(session, model, **more), again=False)


def test_every_script_that_is_batched_is_in_the_batch():
    included = re.findall(r"(\w+) = include\('\1'\)", FILES["batch"].read_text())
    assert sorted(included) == sorted(BATCHED)


def test_each_sees_what_those_before_it_did(store, cast, agrees):
    cast.exercise(live="all")
    one, two, three = (cast.session(name) for name in ("one", "two", "three"))
    running = store.calls.admit(ask(one, "live", slots=1))
    again, _, second, third = together(
        store,
        admitting(store, one, "live", slots=1),
        partial(store.calls.settle, running.id, Settlement("ok", Usage(10), 1)),
        admitting(store, two, "live", slots=1),
        admitting(store, three, "live", slots=1),
    )
    assert again.code == "in_flight_exceeded"
    assert (second.student, state(store, second.id)) == ("two", "running")
    assert isinstance(third, float)
    agrees()


def test_large_requests_that_coincide_are_counted_together(store, cast):
    cast.exercise()
    size = LARGE_REQUEST_BYTES_PER_MINUTE // 2 + 1
    one, two = (partial(store.calls.screen, cast.session(name).api_key, size) for name in ("one", "two"))
    first, second, other = together(store, one, one, two)
    assert (first, second.status, other) == (None, 429, None)


def test_each_is_held_to_its_own_exercise_and_to_todays_policy(store, cast):
    cast.exercise("short", max_output_tokens=50)
    cast.exercise("long", max_output_tokens=500)
    short, long = cast.session("one", exercise="short"), cast.session("two", exercise="long")
    calls = together(store, admitting(store, short), admitting(store, long))
    assert [one.max_output_tokens for one in calls] == [50, 500]
    for one in calls:
        store.calls.settle(one.id, Settlement("ok", Usage(10), 1))
    store.db.redis.hset(key("class"), "paused", 1)
    refusals = together(store, admitting(store, short), admitting(store, long))
    assert [one.code for one in refusals] == ["class_paused"] * 2


def test_one_that_fails_stops_no_other_and_is_logged_with_its_file_and_line(store, cast, caplog, agrees):
    cast.exercise()
    sessions = [cast.session(name) for name in ("before", "broken", "after")]
    store.db.redis.lpush(key("rate", "calls", "broken"), "of the wrong type")
    before, broken, after = together(store, *(admitting(store, session) for session in sessions))
    assert (before.student, after.student) == ("before", "after")
    assert as_refusal(broken).code == "internal_error"
    fields = caplog.records[-1].fields
    file, line = re.fullmatch(r"(lib/rate\.lua):(\d+), run by batch\.lua", fields["place"]).groups()
    assert "WRONGTYPE" in fields["cause"]
    assert "redis.call" in FILES[file.removesuffix(".lua")].read_text().splitlines()[int(line) - 1]
    agrees()


def test_data_of_a_later_release_refuses_them_all(store, cast):
    cast.exercise()
    sessions = [cast.session(name) for name in ("one", "two")]
    actions = [admitting(store, session) for session in sessions]
    store.db.redis.set(key("format"), 999)
    assert [as_refusal(error).code for error in together(store, *actions)] == ["data_too_new"] * 2


def test_the_first_call_after_redis_dropped_the_connection_is_served(store, cast):
    cast.exercise()
    session = cast.session()
    call(store, session)
    assert store.db.redis.client_kill_filter(_type="normal", skipme=True)
    assert isinstance(call(store, session), Call)
    assert len(cast.events("call")) == 2
