"""The ledger's tally agrees with what the official SDK reads from the same stream."""

import json
from functools import partial

import anthropic
import httpx2
import openai
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from labhour_core.models.conversation.sse import read_frames
from labhour_core.models.offer import Usage
from labhour_core.transcripts.replies import read_recorded_reply
from labhour_proxy.estimate import estimate_text
from labhour_proxy.relay import Relay
from labhour_proxy.wire import Chat, Messages, Responses
from tests.mock_upstream import chunk, event

HELLO = [{"role": "user", "content": "Hi"}]
TEXT = st.text('ab "\\\n\u2028é日🙂', max_size=12)
NAMES = st.text("abc_", min_size=1, max_size=6)
CALLS = st.lists(st.tuples(NAMES, st.dictionaries(NAMES, TEXT | st.integers(0, 99), max_size=2)), max_size=3)
USAGES = st.builds(
    lambda fresh, output, cached: Usage(fresh + cached, output, cached),
    *(st.integers(least, 999) for least in (1, 1, 0)),
)
quick = settings(derandomize=True, max_examples=40, phases=[Phase.generate], deadline=None, database=None)


def pieces(draw, text):
    cuts = sorted(draw(st.lists(st.integers(0, len(text)), max_size=3)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def interleaved(draw, rows):
    """Each row keeps its order, and begins after the one before it has."""
    rows, begun = [list(row) for row in rows], 0
    while choices := [at for at, row in enumerate(rows[: begun + 1]) if row]:
        at = draw(st.sampled_from(choices))
        begun = max(begun, at + 1)
        yield rows[at].pop(0)


def tallied(api, stream, cap=10**6):
    wire = api({"messages": HELLO, "input": HELLO, "stream": True, "stream_options": {"include_usage": True}})
    relay = Relay(wire, cap)
    relayed = b"".join(relay.forward(read_frames([stream]))) + relay.end
    return wire.tally, relay.outcome, relayed


def agree(api, stream, read):
    tally, outcome, relayed = tallied(api, stream)
    recorded = (tally.text, [(call["name"], call["args"]) for call in tally.tool_calls], tally.usage)
    assert outcome == "ok"
    assert recorded == read(stream) == read(relayed)


@pytest.fixture(scope="module")
def sdk():
    """The SDKs' own clients, answered from memory."""
    answer = []
    headers = {"content-type": "text/event-stream"}
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=answer.pop()))
    with httpx2.Client(transport=transport) as http:
        options = {"api_key": "none", "base_url": "http://127.0.0.1", "http_client": http}
        clients = {kind: kind(**options) for kind in (openai.OpenAI, anthropic.Anthropic)}
        yield lambda kind, stream: answer.append(stream) or clients[kind]


def chat_stream(draw, text, calls, usage, thought=""):
    """With names, arguments and text in pieces, interleaved."""
    rows = []
    for index, (name, args) in enumerate(calls):
        functions = [{"name": piece} for piece in pieces(draw, name)]
        functions += [{"arguments": piece} for piece in pieces(draw, json.dumps(args))]
        deltas = [{"index": index, "function": function} for function in functions]
        deltas[0] |= {"type": "function", "function": {"arguments": "", **deltas[0]["function"]}}
        for at in draw(st.sets(st.integers(0, len(deltas) - 1), min_size=1, max_size=2)):
            deltas[at]["id"] = f"call_{index}"
        rows.append([{"tool_calls": [delta]} for delta in deltas])
    words = [{"content": piece} for piece in pieces(draw, text)]
    thoughts = [{"reasoning_content": piece} for piece in pieces(draw, thought)]
    deltas = [{"role": "assistant"}, *interleaved(draw, [thoughts, words, *rows])]
    counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    counts |= {"total_tokens": usage.tokens, "prompt_tokens_details": {"cached_tokens": usage.cached_tokens}}
    ending = [{"index": 0, "delta": {}, "finish_reason": "stop"}]
    last = [ending] if draw(st.booleans()) else [ending, []]
    tail = [{"id": "c1", "object": "chat.completion.chunk", "choices": choices} for choices in last]
    tail[-1]["usage"] = counts
    return b"".join([*map(chunk, deltas), *map(event, tail), b"data: [DONE]\n\n"])


def read_chat(sdk, stream):
    with sdk(openai.OpenAI, stream).chat.completions.stream(model="m", messages=HELLO) as events:
        reply = events.until_done().current_completion_snapshot
    said, used = reply.choices[0].message, reply.usage
    made = [(call.function.name, json.loads(call.function.arguments)) for call in said.tool_calls or ()]
    cached = used.prompt_tokens_details.cached_tokens
    return said.content or "", made, Usage(used.prompt_tokens, used.completion_tokens, cached)


def read_responses(sdk, stream):
    with sdk(openai.OpenAI, stream).responses.stream(model="m", input="Hi") as events:
        deltas = [one.delta for one in events if one.type == "response.output_text.delta"]
        reply = events.get_final_response()
    assert "".join(deltas) == reply.output_text
    made = [(item.name, json.loads(item.arguments)) for item in reply.output if item.type == "function_call"]
    used = reply.usage
    cached = used.input_tokens_details.cached_tokens
    return reply.output_text, made, Usage(used.input_tokens, used.output_tokens, cached)


def read_messages(sdk, stream):
    with sdk(anthropic.Anthropic, stream).messages.stream(model="m", max_tokens=9, messages=HELLO) as events:
        reply = events.get_final_message()
    used, cached = reply.usage, reply.usage.cache_read_input_tokens
    made = [(block.name, block.input) for block in reply.content if block.type == "tool_use"]
    text = "".join(block.text for block in reply.content if block.type == "text")
    return text, made, Usage(used.input_tokens + cached, used.output_tokens, cached)


@quick
@given(data=st.data(), text=TEXT, calls=CALLS, usage=USAGES)
def test_chat(sdk, data, text, calls, usage):
    agree(Chat, chat_stream(data.draw, text, calls, usage), partial(read_chat, sdk))


@pytest.mark.parametrize(("api", "read"), [(Responses, read_responses), (Messages, read_messages)])
@settings(quick, max_examples=80)
@given(data=st.data(), text=TEXT, calls=CALLS, usage=USAGES, thought=TEXT)
def test_an_sdk_reads_from_a_translated_stream_what_openais_reads_from_the_original(
    sdk, api, read, data, text, calls, usage, thought
):
    original = chat_stream(data.draw, text, calls, usage, thought)
    wire = api({"messages": HELLO, "input": HELLO, "stream": True})
    wire.translate_reply("m")
    relay = Relay(wire, 10**6)
    packets = filter(None, pieces(data.draw, original))
    translated = b"".join(relay.forward(read_frames(packets))) + relay.end
    assert read(sdk, translated) == read_chat(sdk, original) == (text, calls, usage)
    assert wire.tally.usage == usage
    kept = read_recorded_reply(translated.decode(), api.api).message
    assert (kept.text, [call.id for call in kept.calls]) == (text, [f"call_{n}" for n in range(len(calls))])


@quick
@given(data=st.data(), text=TEXT, calls=CALLS, usage=USAGES)
def test_responses(sdk, data, text, calls, usage):
    draw = data.draw
    part = {"type": "output_text", "text": text, "annotations": []}
    output = [{"type": "message", "id": "m", "role": "assistant", "content": [part]}]
    at = {"output_index": 0, "content_index": 0, "item_id": "m"}
    rows = [[("output_item.added", {"output_index": 0, "item": output[0] | {"content": []}})]]
    rows[0].append(("content_part.added", at | {"part": part | {"text": ""}}))
    rows[0] += [("output_text.delta", at | {"delta": piece}) for piece in pieces(draw, text)]
    for index, (name, args) in enumerate(calls, 1):
        item = {"type": "function_call", "id": f"f{index}", "call_id": f"c{index}", "name": name}
        output.append(item | {"arguments": json.dumps(args)})
        begun = item | {"arguments": "", "name": draw(st.sampled_from([name, ""]))}
        rows.append([("output_item.added", {"output_index": index, "item": begun})])
        for piece in pieces(draw, json.dumps(args)) if draw(st.booleans()) else ():
            rows[-1].append(("function_call_arguments.delta", {"output_index": index, "delta": piece}))
    for index, row in enumerate(rows):
        row.append(("output_item.done", {"output_index": index, "item": output[index]}))
    counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    counts["input_tokens_details"] = {"cached_tokens": usage.cached_tokens}
    whole = {"id": "r", "output": draw(st.sampled_from([output, None])), "usage": counts}
    events = [("created", {"response": {"id": "r", "output": []}}), *interleaved(draw, rows)]
    events.append(("completed", {"response": whole}))

    stream = b"".join(event({"type": f"response.{kind}", **rest}) for kind, rest in events)
    agree(Responses, stream, partial(read_responses, sdk))


@quick
@given(data=st.data(), text=TEXT, calls=CALLS, usage=USAGES)
def test_messages(sdk, data, text, calls, usage):
    draw = data.draw
    first, *rest = pieces(draw, text)
    blocks = [({"type": "thinking", "thinking": ""}, [{"type": "thinking_delta", "thinking": "Hm."}])]
    blocks.append(
        ({"type": "text", "text": first}, [{"type": "text_delta", "text": piece} for piece in rest])
    )
    for name, args in calls:
        sent = draw(st.sampled_from([pieces(draw, json.dumps(args)), [""], []]))
        block = {"type": "tool_use", "id": "t", "name": name, "input": draw(st.sampled_from([{}, args]))}
        blocks.append((block, [{"type": "input_json_delta", "partial_json": piece} for piece in sent]))
    rows = [
        [
            {"type": "content_block_start", "index": index, "content_block": block},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
        for index, (block, deltas) in enumerate(blocks)
    ]
    counts = {"input_tokens": usage.input_tokens - usage.cached_tokens}
    counts["cache_read_input_tokens"] = usage.cached_tokens
    later = draw(
        st.sampled_from([{}, {"input_tokens": None}, {"input_tokens": 5, "cache_read_input_tokens": 0}])
    )
    start = {"type": "message_start", "message": {"content": [], "usage": counts | {"output_tokens": 1}}}
    end = {"delta": {"stop_reason": "end_turn"}, "usage": later | {"output_tokens": usage.output_tokens}}
    events = [start, *interleaved(draw, rows), {"type": "message_delta", **end}, {"type": "message_stop"}]

    agree(Messages, b"".join(map(event, events)), partial(read_messages, sdk))


THOUGHT = "Let me think about this. "
REASONING = {
    "reasoning_content": (Chat, chunk({"reasoning_content": THOUGHT})),
    "reasoning": (Chat, chunk({"reasoning": THOUGHT})),
    "Responses": (Responses, event({"type": "response.reasoning_text.delta", "delta": THOUGHT})),
    "Messages": (
        Messages,
        event({"type": "content_block_delta", "index": 0, "delta": {"thinking": THOUGHT}}),
    ),
}


@pytest.mark.parametrize(("api", "thought"), REASONING.values(), ids=REASONING)
def test_streamed_reasoning_counts_towards_the_cap_and_is_not_recorded(api, thought):
    tally, outcome, _ = tallied(api, thought * 100, cap=50)
    assert (outcome, tally.text) == ("truncated", "")
    assert 50 < tally.usage.output_tokens < 100


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_chats_reasoning_is_charged_where_upstream_gives_no_usage(field):
    wire = Chat({"messages": HELLO})
    [frame] = read_frames([event({"choices": [{"message": {"content": "Yes", field: THOUGHT * 40}}]})])
    told = wire.read_reply(frame).data["usage"]["completion_tokens"]
    assert told == wire.tally.usage.output_tokens == estimate_text(THOUGHT * 40 + "Yes")
    assert wire.tally.text == "Yes"
