"""The live backend, against an upstream that behaves and one that doesn't."""

import asyncio
import json
import socket

import pytest

from labhour_core.limits import MODEL_REPLY_BYTES
from tests.helpers import eventually
from tests.mock_upstream import MODEL, WORDS, chunk, event
from tests.proxy.rig import APIS, CLASS_KEY, code_of, events_of
from tests.proxy.sdks import SDK_ERRORS, ask

both_ways = pytest.mark.parametrize("stream", [False, True])
each_api = pytest.mark.parametrize("api", APIS)

ODD_WORDS = ("Grüße, ", "日本語\u2028", "🙂")
CALLS = [("lookup", {"city": "Zürich"}), ("lookup", {"city": "東京"})]
RECORDED = {
    "outcome": "ok",
    "reply": "".join(ODD_WORDS),
    "tool_calls": [{"name": name, "args": args} for name, args in CALLS],
    "tokens": 18,
}


def recorded(cast):
    [call] = eventually(lambda: cast.events("call"))
    return {field: call[field] for field in RECORDED}


def sends(body, status=200):
    async def script(exchange):
        exchange.send(body, status)

    return script


def up_to_the_first_word(exchange):
    for packet in exchange.reply()[1]:
        exchange.stream(packet)
        if WORDS[0].encode() in packet:
            return


async def one_word_then_silence(exchange):
    if exchange.body["stream"]:
        up_to_the_first_word(exchange)
    await asyncio.Future()


@each_api
@both_ways
def test_text_parallel_calls_and_usage_are_relayed_and_recorded(proxy, key, cast, upstream, api, stream):
    upstream.script = lambda exchange: exchange.answer(ODD_WORDS, CALLS)
    said = ask(proxy, key, api, stream)
    assert (said.text, said.calls, said.tokens) == (RECORDED["reply"], RECORDED["tool_calls"], 18)
    assert recorded(cast) == RECORDED
    [seen] = upstream.seen
    assert (seen.body["model"], seen.headers["authorization"]) == (MODEL, f"Bearer {CLASS_KEY}")
    assert key not in json.dumps(seen.headers)


@each_api
@both_ways
def test_unknown_fields_on_a_tool_call_pass_both_ways(proxy, key, upstream, api, stream):
    upstream.script = lambda exchange: exchange.answer(calls=CALLS)
    call = {"id": "c", "name": "lookup", "signature": "mine"}
    field, history = {
        APIS[0]: ("messages", [{"role": "assistant", "tool_calls": [call]}]),
        "responses": ("input", [call | {"type": "function_call"}]),
        "messages": ("messages", [{"role": "assistant", "content": [call | {"type": "tool_use"}]}]),
    }[api]
    assert '"signature": "kept"' in proxy.call(key, api, stream=stream, **{field: history}).text
    assert upstream.seen[0].body[field] == history


def test_parallel_calls_that_share_an_index_are_recorded_apart(proxy, key, cast, upstream):
    async def script(exchange):
        for number, (name, args) in enumerate(CALLS):
            function = {"name": name, "arguments": json.dumps(args)}
            exchange.stream(chunk({"tool_calls": [{"index": 0, "id": f"c{number}", "function": function}]}))
        exchange.stream(chunk({}, "tool_calls"))

    upstream.script = script
    assert code_of(proxy.call(key, stream=True)) is None
    assert recorded(cast)["tool_calls"] == RECORDED["tool_calls"]


@each_api
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_stream_in_single_bytes_with_comments_reads_as_the_clean_one(
    proxy, key, cast, upstream, api, line_end
):
    async def script(exchange):
        whole = b": keep-alive\n\n".join(exchange.reply(ODD_WORDS, CALLS)[1])
        whole = whole.replace(b'", "', b'",\ndata:"').replace(b"\n", line_end)
        for at in range(len(whole)):
            exchange.stream(whole[at : at + 1])

    upstream.script = script
    said = ask(proxy, key, api, stream=True)
    assert (said.text, said.calls, said.tokens) == (RECORDED["reply"], RECORDED["tool_calls"], 18)
    assert recorded(cast) == RECORDED


def test_usage_is_asked_for_and_charged_and_its_chunk_hidden(proxy, key, cast, upstream):
    reply = proxy.call(key, stream=True)
    assert upstream.seen[0].body["stream_options"] == {"include_usage": True}
    assert all(chunk["choices"] and "usage" not in chunk for chunk in events_of(reply))
    assert reply.content.endswith(b"data: [DONE]\n\n")
    assert recorded(cast)["tokens"] == 18


@each_api
def test_a_reply_without_usage_is_charged_and_given_an_estimate(proxy, key, cast, upstream, api):
    async def script(exchange):
        exchange.send(exchange.reply(["word "] * 100)[0] | {"usage": None})

    upstream.script = script
    assert 100 < ask(proxy, key, api, stream=False).tokens == recorded(cast)["tokens"] < 200


@both_ways
def test_calls_in_sequence_share_one_upstream_connection(proxy, key, upstream, stream):
    assert all(proxy.call(key, stream=stream).ok for _ in range(8))
    assert len({exchange.transport for exchange in upstream.seen}) < 8


@each_api
@both_ways
def test_a_client_that_leaves_closes_upstream_and_pays_an_estimate(proxy, cast, upstream, api, stream):
    key = cast.session(timeout_seconds=120).api_key
    upstream.script = one_word_then_silence
    with proxy.raw_call(key, api, stream=stream) as client, client.makefile("rb") as lines:
        eventually(lambda: upstream.seen)
        assert not stream or any(WORDS[0].encode() in line for line in lines)
    call = recorded(cast)
    assert (call["outcome"], call["reply"]) == ("disconnected", WORDS[0] if stream else "")
    assert 0 < call["tokens"] < 100
    eventually(lambda: upstream.stats["hung_up"] == 1)
    assert proxy.call(key, model="fixture").ok


@pytest.fixture
def hasty_key(proxy, cast):
    cast.exercise(live="all", bands={"timeout_seconds": [1, 120]})
    return cast.session(timeout_seconds=1).api_key


@both_ways
def test_an_upstream_that_drips_times_out_at_the_deadline(proxy, hasty_key, cast, upstream, stream):
    async def drips(exchange):
        if stream:
            up_to_the_first_word(exchange)
        while True:
            exchange.stream(b" ")
            await asyncio.sleep(0.2)

    upstream.script = drips
    reply = proxy.call(hasty_key, stream=stream)
    assert (reply.status_code, code_of(reply)) == (200 if stream else 504, "call_timed_out")
    [call] = cast.events("call")
    assert (call["outcome"], call["t_generate_ms"] >= 990) == ("timed_out", True)
    eventually(lambda: upstream.stats["hung_up"] == 1)


def test_a_client_that_stops_reading_loses_its_slot_at_the_deadline(proxy, hasty_key, cast, upstream):
    async def floods(exchange):
        for _ in range(8):
            exchange.stream(event({"choices": [], "padding": "x" * 1_000_000}))
        await asyncio.Future()

    upstream.script = floods
    with proxy.raw_call(hasty_key, stream=True) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        assert recorded(cast)["outcome"] == "timed_out"
        eventually(lambda: upstream.stats["hung_up"] == 1)


@each_api
def test_a_stream_that_ignores_its_cap_is_cut_near_it(proxy, key, cast, upstream, api):
    upstream.script = lambda exchange: exchange.answer(["word "] * 1000)
    said = ask(proxy, key, api, stream=True, cap=50)
    assert said.capped
    assert 50 <= len(said.text.split()) <= 70
    call = recorded(cast)
    assert (call["outcome"], call["tokens"]) == ("truncated", said.tokens)
    assert call["tokens"] > 50


@pytest.mark.parametrize("words", [["123"] * 200, list("word " * 150)], ids=["digits", "letter by letter"])
def test_a_stream_that_obeys_its_cap_is_not_cut(proxy, key, cast, upstream, words):
    upstream.script = lambda exchange: exchange.answer(words)
    assert ask(proxy, key, APIS[0], stream=True, cap=200).text == "".join(words)
    assert recorded(cast)["outcome"] == "ok"


@each_api
@pytest.mark.parametrize("abruptly", [False, True])
def test_a_stream_that_breaks_off_raises_in_the_sdk(proxy, key, cast, upstream, api, abruptly):
    async def script(exchange):
        up_to_the_first_word(exchange)
        exchange.stream(b'data: {"half of an ev')
        if abruptly:
            exchange.transport.close()

    upstream.script = script
    with pytest.raises(SDK_ERRORS, match="broke off"):
        ask(proxy, key, api, stream=True)
    call = recorded(cast)
    assert (call["outcome"], call["reply"], call["tokens"] > 0) == ("truncated", WORDS[0], True)


@pytest.mark.parametrize("fault", [event({"error": {"message": "overloaded"}}), b"data: <html>\n\n"])
def test_a_stream_that_fails_after_it_began_is_truncated(proxy, key, cast, upstream, fault):
    async def script(exchange):
        up_to_the_first_word(exchange)
        exchange.stream(fault)

    upstream.script = script
    assert code_of(proxy.call(key, stream=True)) == "upstream_error"
    call = recorded(cast)
    assert (call["outcome"], call["reply"], call["tokens"] > 0) == ("truncated", WORDS[0], True)


def test_a_whole_reply_that_breaks_off_may_be_retried(proxy, key, cast, upstream):
    async def script(exchange):
        exchange.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{"choices": [')
        exchange.transport.close()

    upstream.script = script
    reply = proxy.call(key)
    assert (code_of(reply), reply.headers["x-should-retry"]) == ("upstream_error", "true")
    assert recorded(cast)["outcome"] == "upstream_error"


@pytest.mark.parametrize("status", [200, 302, 400, 401, 403, 404, 500, "mid-stream"])
def test_the_class_key_is_in_no_reply_log_or_event(proxy, key, store, upstream, status):
    error = {"error": {"message": f"Incorrect API key provided: {CLASS_KEY}"}}

    async def mid_stream(exchange):
        up_to_the_first_word(exchange)
        exchange.stream(event(error))

    streamed = status == "mid-stream"
    upstream.script = mid_stream if streamed else sends(error, status)
    reply = proxy.call(key, stream=streamed)
    told = (400, "request_rejected") if status == 400 else (200 if streamed else 502, "upstream_error")
    assert (reply.status_code, code_of(reply)) == told
    everything = f"{reply.headers} {reply.text} {proxy.log.read_text()} {list(store.ledger.events())}"
    assert CLASS_KEY not in everything
    assert key not in everything
    assert len(upstream.seen) == (2 if status in (403, 404) else 1)  # The second is labhour's greeting.


@pytest.mark.parametrize(("status", "retry"), [(400, "false"), (401, "false"), (500, "true"), (503, "true")])
def test_upstreams_status_says_whether_to_retry_and_spares_the_allowance(
    proxy, key, store, upstream, status, retry
):
    upstream.script = sends({"error": "the context is too long"}, status)
    reply = proxy.call(key)
    assert reply.headers["x-should-retry"] == retry
    assert ("the context is too long" in reply.text) == (status == 400)
    assert store.sessions.status(key)["turns_used"] == (status != 401)
    assert store.accounts.get("ex", "student")[:2] == (0, 0)


def test_an_api_that_upstream_lacks_is_named(proxy, key, upstream):
    upstream.script = sends(b"404 page not found", 404)
    assert "lacks the Chat Completions API" in proxy.call(key, "responses").json()["error"]["message"]


@both_ways
@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", b"[]", b"{}", b'{"choices": [{"message": {"content": 5}}]}', b"\xff", b"[" * 100_000],
    ids=range(7),
)
def test_nonsense_from_upstream_is_its_error(proxy, key, cast, upstream, body, stream):
    upstream.script = sends(body)
    reply = proxy.call(key, stream=stream)
    assert (reply.status_code, code_of(reply)) == (502, "upstream_error")
    assert recorded(cast)["outcome"] == "upstream_error"


def test_an_endless_reply_is_refused(proxy, key, upstream):
    upstream.script = sends(b" " * 2 * MODEL_REPLY_BYTES)
    assert "too large" in proxy.call(key).text


def test_broken_arguments_and_half_a_character_are_recorded_as_text(proxy, key, cast, upstream):
    call = {"function": {"name": "lookup", "arguments": '{"n": NaN'}}
    message = {"content": "half \ud83d", "tool_calls": [call]}
    upstream.script = sends({"choices": [{"message": message}], "usage": {"prompt_tokens": -5}})
    assert proxy.call(key).ok
    call = recorded(cast)
    assert (call["reply"], call["tool_calls"]) == ("half \ufffd", [{"name": "lookup", "args": '{"n": NaN'}])
    assert call["tokens"] > 0
