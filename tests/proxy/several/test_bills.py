"""The dollars that are recorded are never below the bill."""

import pytest

from labhour_store.records.audit import audit
from tests.helpers import eventually
from tests.mock_upstream import chunk
from tests.proxy.rig import APIS
from tests.proxy.test_upstream import one_word_then_silence, sends

CHAT, RESPONSES, MESSAGES = APIS
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
INPUT, WRITE, HOURS_WRITE, OUTPUT = 0.4, 0.5, 0.8, 1.6
"""Of the model `small`, whose table gives no price for a write."""


def charged(cast, store):
    """In millionths of a dollar: what the class paid, and what the student's allowance did."""
    [call] = eventually(lambda: cast.events("call"))
    assert audit(store.db, store.ledger).mismatches == []
    paid = store.spending.course().nanodollars
    assert paid == store.spending.exercises(["ex"])["ex"].nanodollars == round(call["dollars"] * 1e9)
    return paid / 1000, store.accounts.get("ex", "student").nanodollars / 1000, call.get("upper_bound", False)


async def hangs_up(exchange):
    exchange.transport.close()


async def breaks_off(exchange):
    exchange.stream(chunk({"content": "Once"}))


@pytest.mark.parametrize(
    ("script", "stream"),
    [(one_word_then_silence, False), (hangs_up, False), (breaks_off, True), (sends(b"Timeout", 504), False)],
    ids=["timed out", "dropped", "broke off", "a gateway gave up"],
)
def test_a_call_that_upstream_lost_costs_the_class_its_reservation(
    proxy, cast, store, upstream, script, stream
):
    cast.exercise(live="all", bands={"timeout_seconds": [1, 1]})
    upstream.script = script
    proxy.call(cast.session(timeout_seconds=1).api_key, model="small", cap=500, stream=stream)
    paid, own, is_bound = charged(cast, store)
    assert (500 * OUTPUT < paid < 500 * OUTPUT + 30 * WRITE, own, is_bound) == (True, 0, True)


def test_a_student_who_hangs_up_pays_the_reservation(proxy, key, cast, store, upstream):
    upstream.script = one_word_then_silence
    with proxy.raw_call(key, model="small", cap=500):
        eventually(lambda: upstream.seen)
    paid, own, is_bound = charged(cast, store)
    assert (paid > 500 * OUTPUT, own, is_bound) == (True, paid, True)


def test_a_whole_reply_with_no_usage_costs_the_student_only_its_estimate(proxy, key, cast, store, upstream):
    upstream.script = sends({"choices": [{"message": {"content": "Yes."}}]})
    used = proxy.call(key, model="small", cap=500).json()["usage"]
    paid, own, is_bound = charged(cast, store)
    assert (paid > 500 * OUTPUT, is_bound) == (True, True)
    assert own == pytest.approx(used["prompt_tokens"] * INPUT + used["completion_tokens"] * OUTPUT)


@pytest.mark.parametrize(("status", "body"), [(500, {}), (400, {}), (200, {"error": "Down."})])
def test_a_call_that_upstream_turned_away_costs_nothing(proxy, key, cast, store, upstream, status, body):
    upstream.script = sends(body, status)
    assert not proxy.call(key, model="small").ok
    assert charged(cast, store) == (0, 0, False)


ANTHROPIC = {"input_tokens": 100, "cache_creation_input_tokens": 900}
SPLIT = {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 600}
WRITES = {
    "five minutes": (MESSAGES, {}, ANTHROPIC, 900 * WRITE),
    "both lengths": (MESSAGES, HOUR, ANTHROPIC | {"cache_creation": SPLIT}, 300 * WRITE + 600 * HOURS_WRITE),
    "an hour, not split": (MESSAGES, HOUR, ANTHROPIC, 900 * HOURS_WRITE),
    "unasked": (
        RESPONSES,
        {},
        {"input_tokens": 1000, "input_tokens_details": {"cache_write_tokens": 900}},
        450,
    ),
    "a gateway's": (CHAT, {}, {"prompt_tokens": 1000, "cache_creation_input_tokens": 900}, 900 * WRITE),
    "beside its prompt": (
        CHAT,
        HOUR,
        {"prompt_tokens": 100, "cache_creation_input_tokens": 900},
        900 * HOURS_WRITE,
    ),
}


@pytest.mark.parametrize(("api", "cache", "usage", "millionths"), WRITES.values(), ids=WRITES)
def test_a_write_to_the_cache_is_priced(proxy, key, cast, store, upstream, api, cache, usage, millionths):
    async def script(exchange):
        exchange.send(exchange.reply()[0] | {"usage": usage | {"output_tokens": 10, "completion_tokens": 10}})

    upstream.script = script
    assert proxy.call(key, api, [{"type": "text", "text": "Hi", **cache}], model="small").ok
    assert charged(cast, store)[0] == pytest.approx(100 * INPUT + millionths + 10 * OUTPUT)
    assert cast.events("call")[0]["cache_write_tokens"] == 900


@pytest.mark.parametrize(("cache", "is_admitted"), [({}, True), (HOUR, False)])
def test_a_tool_that_is_cached_for_an_hour_raises_the_reservation(proxy, cast, cache, is_admitted):
    cast.exercise(live="all", models=["small"], class_dollars=0.0008)
    tool = {"name": "get", "description": "word " * 1000, "input_schema": {}, **cache}
    assert proxy.call(cast.session(local_token_budget=9000).api_key, MESSAGES, tools=[tool]).ok is is_admitted
