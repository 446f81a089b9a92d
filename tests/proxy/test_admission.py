"""Limits and fair share, with calls spread over two proxy processes."""

import asyncio
import socket
from concurrent.futures import as_completed
from contextlib import ExitStack
from itertools import islice

import pytest

from labhour_store.keys import key as redis_key
from tests.helpers import eventually
from tests.proxy.rig import APIS, code_of
from tests.proxy.sdks import SDK_ERRORS, ask


def race(pool, proxies, hold, keys, **fields):
    """Make every call at once while upstream holds on, and return the codes of all but the winner."""
    calls = [pool.submit(proxies[number % 2].call, key, **fields) for number, key in enumerate(keys)]
    losers = [code_of(call.result()) for call in islice(as_completed(calls, 60), len(keys) - 1)]
    hold.release()
    assert sum(call.result().ok for call in calls) == 1
    return set(losers)


def queued(store):
    return store.db.redis.llen(redis_key("queue"))


def said(exchange):
    return exchange.body["messages"][0]["content"]


def test_of_fifty_simultaneous_calls_from_one_student_one_reaches_upstream(
    proxy, proxies, cast, pool, hold, upstream
):
    first, second = cast.session().api_key, cast.session().api_key
    assert race(pool, proxies, hold, ([first, first, second, second] * 13)[:50]) == {"in_flight_exceeded"}
    assert upstream.stats["requests"] == 1


def test_a_parallel_branch_is_told_the_cause_and_the_policy(proxy, cast, pool, hold, upstream):
    key = cast.session().api_key
    first = pool.submit(proxy.call, key)
    eventually(lambda: upstream.stats["active"] == 1)
    told = proxy.call(key).json()["error"]["message"]
    hold.release()
    assert first.result().ok
    assert "Parallel branches" in told and "second_call=wait" in told


def test_calls_that_may_wait_reach_upstream_one_at_a_time(proxy, proxies, cast, pool, upstream):
    cast.exercise(live="all", second_call="wait")
    keys = [cast.session().api_key for _ in range(2)]
    calls = [pool.submit(proxies[n % 2].call, keys[n // 6], text="mock:seconds=0.02") for n in range(12)]
    assert all(call.result().ok for call in calls)
    assert upstream.stats["most_active"] == 1


def test_with_a_sessions_tokens_left_for_one_call_one_is_admitted(proxy, proxies, cast, pool, hold):
    cast.exercise(live="all", bands={"max_in_flight": [1, 20]})
    key = cast.session(max_in_flight=20, max_turns=30, local_token_budget=100).api_key
    assert race(pool, proxies, hold, [key] * 20) == {"budget_reserved"}


def test_with_one_turn_left_one_call_is_admitted(proxy, proxies, cast, pool, hold):
    cast.exercise(live="all", bands={"max_in_flight": [1, 20]})
    key = cast.session(max_in_flight=20, max_turns=1).api_key
    assert race(pool, proxies, hold, [key] * 20, cap=10) <= {"turns_exhausted", "budget_reserved"}


def test_with_the_classs_tokens_left_for_one_call_one_student_is_admitted(proxy, proxies, cast, pool, hold):
    cast.exercise(live="all", class_tokens=100)
    keys = [cast.session(f"s{number}").api_key for number in range(20)]
    assert race(pool, proxies, hold, keys) == {"budget_reserved"}


@pytest.mark.parametrize("api", APIS)
def test_a_cap_beyond_what_is_left_is_clamped(proxy, cast, upstream, api):
    assert proxy.call(cast.session(local_token_budget=500).api_key, api, cap=32000).ok
    assert 450 < upstream.seen[0].body["max_output_tokens" if api == "responses" else "max_tokens"] < 500


def test_a_prompt_that_does_not_fit_is_refused(proxy, key, upstream):
    reply = proxy.call(key, text="1 2 3 4 5 " * 250)
    assert (reply.status_code, code_of(reply)) == (400, "token_budget_exhausted")
    assert not upstream.seen


@pytest.mark.parametrize("api", APIS)
def test_an_sdk_with_its_default_retries_asks_a_spent_session_once(proxy, cast, api):
    key = cast.session(max_turns=1).api_key
    assert proxy.call(key).ok
    with pytest.raises(SDK_ERRORS, match="turns_exhausted"):
        ask(proxy, key, api, stream=False)
    assert [(event["codes"], event["count"]) for event in cast.events("refusal")] == [
        (["turns_exhausted"], 1)
    ]


@pytest.mark.parametrize(
    ("api", "end"),
    [(APIS[0], b'"stop"'), ("responses", b"response.completed"), ("messages", b"end_turn")],
)
def test_a_call_is_settled_before_its_stream_says_that_it_has_ended(proxy, key, cast, upstream, api, end):
    async def lingers(exchange):
        for packet in exchange.reply()[1]:
            exchange.stream(packet)
            await asyncio.sleep(0.1 if end in packet else 0)
        await asyncio.Future()

    upstream.script = lingers
    with proxy.raw_call(key, api, stream=True) as client, client.makefile("rb") as lines:
        next(line for line in lines if end in line)
        assert [event["outcome"] for event in cast.events("call")] == ["ok"]


def test_no_one_waits_behind_a_second_call_of_a_student_who_loops(
    proxy, proxies, cast, store, pool, hold, upstream
):
    greedy = cast.session("greedy", max_turns=30).api_key
    others = [cast.session(f"s{number}").api_key for number in range(20)]

    def loop(proxy):
        while len(upstream.seen) < 23:
            proxy.call(greedy, text="greedy")

    cast.exercise(live="all", calls_per_minute=1_000_000)
    loops = [pool.submit(loop, proxy) for proxy in proxies]
    eventually(lambda: upstream.seen)
    calls = []
    for number, key in enumerate(others):
        calls.append(pool.submit(proxies[number % 2].call, key, text=f"s{number}"))
        eventually(lambda: len(upstream.seen) + queued(store) == len(calls) + 1)
    for served in range(3, 22):
        hold.release(1)
        eventually(lambda served=served: len(upstream.seen) == served)
    hold.release()
    assert all(call.result().ok for call in calls)
    for one in loops:
        one.result()
    assert [said(one) for one in upstream.seen[:22]] == ["greedy", *(f"s{n}" for n in range(20)), "greedy"]
    assert upstream.stats["most_active"] == 2
    waits = [cast.events("call", student=f"s{number}")[0]["t_queue_ms"] for number in range(20)]
    assert waits[0] == 0 < min(waits[1:])


@pytest.fixture
def slots_full(proxy, cast, pool, hold, upstream):
    calls = [pool.submit(proxy.call, cast.session(name).api_key) for name in ("first", "second")]
    eventually(lambda: upstream.stats["active"] == 2)
    yield
    hold.release()
    assert all(call.result().ok for call in calls)


def test_a_waiter_that_disconnects_leaves_the_queue_and_pays_nothing(proxies, key, store, cast, slots_full):
    with proxies[1].raw_call(key):
        eventually(lambda: queued(store) == 1)
    eventually(lambda: queued(store) == 0)
    status = store.sessions.status(key)
    assert (status["turns_used"], status["tokens_used"], status["in_flight"]) == (0, 0, 0)
    assert not cast.events("call")


def test_a_killed_proxy_leaves_one_abandoned_call_and_its_waiter_pays_nothing(
    proxy, start_proxy, cast, store, pool, hold, upstream
):
    cast.exercise(live="all", calls_per_minute=1_000_000, bands={"timeout_seconds": [1, 120]})
    key, waiter = cast.session(timeout_seconds=4).api_key, cast.session("waiter").api_key
    with start_proxy() as doomed, ExitStack() as clients:
        other = pool.submit(proxy.call, cast.session("other", timeout_seconds=120).api_key)
        clients.enter_context(doomed.raw_call(key))
        eventually(lambda: upstream.stats["active"] == 2)
        clients.enter_context(doomed.raw_call(waiter))
        eventually(lambda: queued(store) == 1)
        doomed.kill()
    eventually(lambda: proxy.call(key, model="fixture").ok)
    abandoned, retried = cast.events("call", student="student")
    assert (abandoned["outcome"], retried["outcome"]) == ("abandoned", "ok")
    # By Redis's clock: not before the deadline, and not put off by the retries.
    assert 4000 <= abandoned["t_generate_ms"] < 15_000
    eventually(lambda: store.sessions.status(waiter)["in_flight"] == 0)
    assert not cast.events("call", student="waiter")
    hold.release()
    assert other.result().ok


def test_idle_and_slow_connections_stall_no_one(proxy, key):
    begun = f"POST /v1/messages HTTP/1.1\r\nHost: x\r\nx-api-key: {key}\r\nContent-Length: 900\r\n\r\n{{"
    with ExitStack() as held:
        for sent in ("", begun[:20], begun) * 100:
            held.enter_context(socket.create_connection(("127.0.0.1", proxy.port))).sendall(sent.encode())
        assert proxy.call(key).ok
