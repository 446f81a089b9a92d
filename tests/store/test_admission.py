from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from labhour_core.errors import Refusal
from labhour_core.models.offer import Offer, Usage
from labhour_store import Settlement, Store, StoreError, as_refusal
from labhour_store.keys import FORMAT, key
from tests.helpers import eventually
from tests.store.calls import ask, call, expire, refusal_of, state

OK = Settlement("ok", Usage(150), 1)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(100) as pool:
        yield pool


def race(store, threads, asks):
    def attempt(one):
        try:
            return store.calls.admit(one).backend
        except Refusal as refusal:
            return refusal.code

    return sorted(threads.map(attempt, asks))


def waiter(store, threads, asked, expected):
    future = threads.submit(store.calls.admit, asked)
    eventually(lambda: state(store, asked.id) == expected)
    return future


def test_the_ninth_turn_of_eight_is_refused_and_costs_nothing(store, cast, agrees):
    cast.exercise()
    session = cast.session()
    for _ in range(8):
        call(store, session)
    assert refusal_of(call, store, session) == "turns_exhausted"
    assert store.sessions.status(session.api_key) == {
        "turns_used": 8,
        "turns_left": 0,
        "tokens_used": 1200,
        "tokens_left": 800,
        "in_flight": 0,
    }
    agrees()


def test_of_100_calls_at_once_over_two_sessions_exactly_5_fit_a_limit_of_5(store, cast, threads, agrees):
    cast.exercise(bands={"max_in_flight": [1, 5]})
    sessions = [cast.session(max_in_flight=5) for _ in range(2)]
    outcomes = race(store, threads, [ask(sessions[n % 2], max_output=10) for n in range(100)])
    assert outcomes == ["fixture"] * 5 + ["in_flight_exceeded"] * 95
    agrees()


def test_with_class_tokens_for_one_call_one_of_many_students_is_admitted(store, cast, threads):
    cast.exercise(live="all", class_tokens=150)
    asks = [ask(cast.session(f"s{n}"), "live", slots=50) for n in range(20)]
    assert race(store, threads, asks) == ["budget_reserved"] * 19 + ["live"]


@pytest.mark.parametrize(
    ("policy", "cap"),
    [
        ({}, 1900),
        ({"max_output_tokens": 64}, 64),
        ({"allowance": {"tokens": 500}}, 400),
        ({"class_tokens": 300}, 200),
    ],
)
def test_the_cap_is_the_least_of_what_is_left(store, cast, policy, cap):
    cast.exercise(live="all", **policy)
    assert store.calls.admit(ask(cast.session(), "live", max_output=10**30)).max_output_tokens == cap


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ({"allowance": {"turns": 1}}, "allowance_exhausted"),
        ({"allowance": {"tokens": 200}}, "allowance_exhausted"),
        ({"class_tokens": 200}, "class_budget_exhausted"),
    ],
)
def test_a_new_session_resets_neither_allowance_nor_class_budget(store, cast, policy, code):
    cast.exercise(live="all", **policy)
    call(store, cast.session(), model="live")
    fresh = cast.session()
    assert refusal_of(call, store, fresh, model="live") == code
    assert call(store, fresh).backend == "fixture"


def test_a_top_up_lets_a_student_go_on(store, cast, agrees):
    cast.exercise(live="all", allowance={"turns": 0})
    session = cast.session()
    assert refusal_of(call, store, session, model="live") == "allowance_exhausted"
    store.accounts.top_up("ex", "student", 1, 0, "lost a turn")
    assert call(store, session, model="live").backend == "live"
    agrees()


def test_an_outage_costs_the_session_a_turn_and_the_allowance_nothing(store, cast, agrees):
    cast.exercise(live="all")
    session = cast.session()
    call(store, session, model="live", ending=Settlement("upstream_error", Usage(0), 3, produced=False))
    assert store.sessions.status(session.api_key)["turns_used"] == 1
    assert store.accounts.get("ex", "student").turns == 0
    agrees()


@pytest.mark.parametrize(
    ("live", "model", "upstream", "result"),
    [
        ("off", "gpt-x", True, "fixture"),
        ("off", "live", True, "live_not_allowed"),
        ("volunteers", "live", True, "live_not_allowed"),
        ("all", "gpt-x", True, "live"),
        ("all", "fixture:slow", True, "fixture"),
        ("all", "gpt-x", False, "fixture"),
        ("all", "live", False, "live_not_allowed"),
    ],
)
def test_the_model_name_picks_the_backend(store, cast, threads, live, model, upstream, result):
    cast.exercise(live=live)
    assert race(
        store, threads, [ask(cast.session(), model, offer=Offer.of_one("m", 2) if upstream else Offer())]
    ) == [result]


def test_the_instructors_switches_take_hold_at_once(store, cast):
    cast.exercise(live="volunteers")
    session = cast.session()
    store.accounts.name_volunteer("ex", "student", True, "asked")
    assert call(store, session, model="live").backend == "live"
    store.room.switch("fixture_only", True, "provider is down")
    assert call(store, session, model="live").backend == "fixture"
    store.room.switch("paused", True, "listen")
    assert refusal_of(call, store, session) == "class_paused"


def test_slots_go_to_waiters_in_order_and_a_newcomer_goes_last(store, cast, threads, agrees):
    cast.exercise(live="all")
    first, second, third, again = (ask(cast.session(name), "live", slots=1) for name in "abca")
    store.calls.admit(first)
    waiting = [waiter(store, threads, one, "queued") for one in (second, third)]
    store.calls.settle(first.id, OK)
    waiting.append(waiter(store, threads, again, "queued"))
    for place, future in enumerate(waiting):
        admitted = future.result(30)
        assert not any(later.done() for later in waiting[place + 1 :])
        store.calls.settle(admitted.id, OK)
    assert [event["student"] for event in cast.events("call")] == list("abca")
    agrees()


def test_a_waiter_that_times_out_or_dies_costs_nothing(store, cast, threads, agrees):
    cast.exercise(live="all", queue_timeout_seconds=1)
    store.calls.admit(ask(cast.session("other"), "live", slots=1))
    session = cast.session()
    assert refusal_of(call, store, session, model="live", slots=1) == "queue_timeout"
    cast.exercise(live="all")
    dead = ask(session, "live", slots=1)
    future = waiter(store, threads, dead, "queued")
    expire(store, dead.id)
    assert refusal_of(future.result, 30) == "queue_timeout"
    assert store.sessions.status(session.api_key)["turns_used"] == 0
    assert store.room.board("ex").queued == 0
    agrees()


def test_under_wait_a_second_call_runs_after_the_first(store, cast, threads, agrees):
    cast.exercise(second_call="wait")
    session = cast.session()
    first = store.calls.admit(ask(session))
    waiting = [waiter(store, threads, ask(session), "behind") for _ in range(16)]
    assert refusal_of(call, store, session) == "in_flight_exceeded"
    store.calls.settle(first.id, OK)
    for future in waiting[:7]:
        store.calls.settle(future.result(30).id, OK)
    assert {refusal_of(future.result, 30) for future in waiting[7:]} == {"turns_exhausted"}
    agrees()


def test_an_expired_call_is_abandoned_once_and_pays_for_its_prompt(store, cast, agrees):
    cast.exercise(live="all")
    session = cast.session()
    admitted = store.calls.admit(ask(session, "live"))
    expire(store, admitted.id)
    store.calls.settle(admitted.id, OK)
    [event] = cast.events("call")
    assert (event["outcome"], event["tokens"], event["tool_calls"]) == ("abandoned", 100, [])
    assert call(store, session, model="live").max_output_tokens == 1800
    agrees()


def test_freeing_a_student_ends_the_running_call_and_the_waiting_one(store, cast, threads, agrees):
    cast.exercise(live="all", second_call="wait")
    session = cast.session()
    store.calls.admit(ask(session, "live"))
    future = waiter(store, threads, ask(session, "live"), "behind")
    assert store.room.free("student", "notebook hung") == 2
    assert refusal_of(future.result, 30) == "queue_timeout"
    assert store.room.board("ex").slots_busy == 0
    agrees()


def test_a_flood_of_refusals_is_counted_in_a_few_events(store, cast):
    cast.exercise(calls_per_minute=20)
    session = cast.session(max_turns=1)
    call(store, session)
    for _ in range(100):
        refusal_of(call, store, session)
    assert sorted((*event["codes"], event["count"]) for event in cast.events("refusal")) == [
        ("too_many_calls", 1),
        ("too_many_calls", 80),
        ("turns_exhausted", 1),
        ("turns_exhausted", 18),
    ]


def test_one_student_cannot_fill_the_store(store, cast):
    cast.exercise()
    session = cast.session()
    for _ in range(540):
        store.sessions.record_tool_call(session.session_id, "tool", "x" * 50_000, 200, 1)
    assert refusal_of(store.sessions.admit_tool_call, session.session_id) == "record_full"
    assert refusal_of(call, store, session) == refusal_of(cast.session) == "record_full"
    call(store, cast.session("other"))
    store.accounts.top_up("ex", "student", 0, 0, "stopped the loop")
    call(store, session)


def test_closing_an_exercise_ends_its_sessions_even_if_it_opens_again(store, cast):
    exercise = cast.exercise()
    session = cast.session()
    store.exercises.save(replace(exercise, open=False), "close")
    assert refusal_of(cast.session) == "exercise_id_mismatch"
    cast.exercise()
    assert refusal_of(call, store, session) == "exercise_closed"
    call(store, cast.session())


def test_the_closing_time_ends_sessions_but_for_a_student_with_an_extension(store, cast):
    cast.exercise()
    sessions = [cast.session(name) for name in ("student", "other")]
    cast.exercise(closes_at=store.db.now() - 60_000)
    store.accounts.extend("ex", "other", 30, "late bus")
    assert refusal_of(call, store, sessions[0]) == "exercise_closed"
    assert refusal_of(cast.session) == "exercise_id_mismatch"
    call(store, sessions[1])
    cast.session("other")


def test_each_kind_of_key_does_only_its_own_job(store, cast):
    cast.exercise()
    session = cast.session()
    assert refusal_of(store.sessions.open, session.api_key, {}) == "invalid_key"
    assert refusal_of(call, store, session._replace(api_key=cast.student())) == "envelope_missing"
    assert refusal_of(call, store, session._replace(api_key=session.session_id)) == "invalid_key"
    store.students.reissue(["student"], "lost the slip")
    assert refusal_of(call, store, session) == refusal_of(cast.session) == "invalid_key"


def test_no_key_is_stored_even_if_the_model_echoes_it(store, cast):
    cast.exercise()
    session = cast.session()
    keys = f"{cast.student()} {session.api_key}"
    call(
        store,
        session,
        model=keys,
        ending=Settlement("ok", Usage(1), 1, keys, [{"name": "t", "args": {"k": keys}}]),
    )
    [event] = cast.events("call")
    assert event["reply"] == event["model"] == event["tool_calls"][0]["args"]["k"] == "[key] [key]"


def test_words_that_only_resemble_a_key_are_stored_as_they_are(store, cast):
    cast.exercise()
    calls = [{"name": "delhi_metro_station_timetable", "args": {"to": "delhi_indira_gandhi_international"}}]
    call(store, cast.session(), ending=Settlement("ok", Usage(1), 1, "", calls))
    assert cast.events("call")[0]["tool_calls"] == calls


def test_a_full_store_refuses_new_calls_and_still_settles_running_ones(store, cast, agrees):
    cast.exercise()
    session, other = cast.session(), cast.session("other")
    running = store.calls.admit(ask(session))
    store.db.redis.config_set("maxmemory", 1)
    with pytest.raises(Refusal, match="full") as caught:
        call(store, other)
    assert caught.value.code == "store_unavailable"
    store.calls.settle(running.id, OK)
    assert [event["outcome"] for event in cast.events("call")] == ["ok"]
    assert store.students.holder(cast.student()).student == "student"
    agrees()


def test_an_ending_that_redis_missed_is_settled_by_the_next_reaping(store, cast, redis_url):
    cast.exercise()
    running = store.calls.admit(ask(cast.session()))
    socket = Path(redis_url.removeprefix("unix://"))
    away = Store.connect(redis_url + ".late")
    away.calls.settle(running.id, OK)
    socket.with_name(socket.name + ".late").symlink_to(socket)
    store.db.redis.zadd(key("lease_ends"), {running.id: 0})
    away.calls.reap()
    assert [event["outcome"] for event in cast.events("call")] == ["ok"]


def test_data_of_a_later_format_is_refused(store, cast):
    cast.exercise()
    session = cast.session()
    store.db.redis.set(key("format"), FORMAT + 1)
    assert refusal_of(store.check) == "data_too_new"
    with pytest.raises(StoreError) as caught:
        call(store, session)
    assert as_refusal(caught.value).code == "data_too_new"
