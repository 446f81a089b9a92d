import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labhour_core.models.conversation import (
    API_AT,
    CHAT,
    Conversation,
    Message,
    OfferedTool,
    Request,
    read_request,
)
from labhour_core.transcripts.replies import read_recorded_reply

SOURCE = {"type": "base64", "media_type": "image/png", "data": "AA"}
SCHEMA = {"type": "object"}
ASKS = Message("assistant", "Looking.", (Request("a", "get", '{"n":1}'), Request("b", "get", '{"n":2}')))
SAID = Conversation(
    (
        Message("system", "Be brief."),
        Message("user", "Add them.\n[image]"),
        ASKS,
        Message("tool", "10", call_id="a"),
        Message("tool", "20", call_id="b"),
    ),
    (OfferedTool("get", "Get one.", SCHEMA),),
)
ITEMS = [
    {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm."}]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
    {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "get", "arguments": '{"n":1}'},
    {"type": "function_call", "id": "fc_2", "call_id": "b", "name": "get", "arguments": '{"n":2}'},
]
BLOCKS = [
    {"type": "thinking", "thinking": "Hmm."},
    {"type": "text", "text": "Looking."},
    {"type": "tool_use", "id": "a", "name": "get", "input": {"n": 1}},
    {"type": "tool_use", "id": "b", "name": "get", "input": {"n": 2}},
]
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Add them."},
                {"type": "input_image", "image_url": "data:image/png;base64,AA"},
            ],
        },
        *ITEMS,
        {"type": "function_call_output", "call_id": "a", "output": "10"},
        {"type": "function_call_output", "call_id": "b", "output": [{"type": "input_text", "text": "20"}]},
    ],
    "tools": [{"type": "function", "name": "get", "description": "Get one.", "parameters": SCHEMA}],
}
MESSAGES = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {
            "role": "user",
            "content": [{"type": "text", "text": "Add them."}, {"type": "image", "source": SOURCE}],
        },
        {"role": "assistant", "content": BLOCKS},
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "10"},
                {"type": "tool_result", "tool_use_id": "b", "content": [{"type": "text", "text": "20"}]},
            ],
        },
    ],
    "tools": [{"name": "get", "description": "Get one.", "input_schema": SCHEMA}],
}


@pytest.mark.parametrize(
    ("path", "body"), [(CHAT.path, SAID.to_chat()), ("/responses", RESPONSES), ("/messages", MESSAGES)]
)
def test_one_conversation_reads_the_same_in_each_api(path, body):
    read = read_request(body, API_AT[path])
    assert read._replace(messages=tuple(one._replace(parts=()) for one in read.messages)) == SAID


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT.path, {"choices": [{"message": ASKS.to_chat()}]}),
        ("/responses", {"output": ITEMS}),
        ("/messages", {"type": "message", "content": BLOCKS}),
    ],
)
def test_one_reply_reads_the_same_in_each_api(path, body):
    assert read_recorded_reply(json.dumps(body), API_AT[path]).message == ASKS


@pytest.mark.parametrize(
    ("path", "body", "choice"), [("/responses", RESPONSES, "none"), ("/messages", MESSAGES, {"type": "none"})]
)
def test_no_tool_is_offered_where_the_request_forbids_calls(path, body, choice):
    assert read_request(body, API_AT[path]).offered == ["get"]
    assert read_request(body | {"tool_choice": choice}, API_AT[path]).offered == []


WORDS = st.sampled_from(
    ["messages", "input", "content", "type", "role", "tools", "tool_calls", "function", "tool_use", "text"]
)
JUNK = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@given(JUNK)
@settings(derandomize=True, deadline=None, max_examples=150)
def test_any_json_can_be_read(body):
    for api in API_AT.values():
        said = (*read_request(body, api).messages, read_recorded_reply(json.dumps(body), api).message)
        assert all(isinstance(message.text, str) for message in said)
