"""Messages and Responses on an upstream that has only Chat Completions."""

import json

import anthropic
import openai
import pytest
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response
from pydantic import TypeAdapter

from labhour_proxy.wire import Messages, Responses
from labhour_proxy.wire.base import Dialect
from tests.mock_upstream import NOT_CHAT, WORDS, chunk, event
from tests.proxy.rig import APIS, body_for, code_of, events_of
from tests.proxy.sdks import SDK_ERRORS, ask
from tests.proxy.several.test_providers import refusing
from tests.proxy.test_upstream import CALLS, ODD_WORDS, RECORDED, recorded, sends

CHAT, RESPONSES, MESSAGES = APIS
CHAT_ONLY = Dialect(lacks=frozenset({"responses", "messages"}))
translated = pytest.mark.parametrize("api", [RESPONSES, MESSAGES])
both_ways = pytest.mark.parametrize("stream", [False, True])


PNG, PDF = "data:image/png;base64,AAAA", "data:application/pdf;base64,BBBB"
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
IN_CHAT = {
    "model": "m",
    "stream": False,
    "max_tokens": 50,
    "temperature": 0,
    "reasoning_effort": "low",
    "parallel_tool_calls": False,
    "tool_choice": {"type": "function", "function": {"name": "get"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "output", "schema": SCHEMA}},
    "tools": [
        {
            "type": "function",
            "function": {"name": "get", "description": "Get.", "parameters": SCHEMA, "strict": True},
        }
    ],
    "messages": [
        {"role": "system", "content": "Be brief.\n\nBe kind."},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Look."},
                {"type": "image_url", "image_url": {"url": PNG}},
                {"type": "file", "file": {"file_data": PDF, "filename": "a.pdf"}},
            ],
        },
        {
            "role": "assistant",
            "content": "Looking.",
            "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "get", "arguments": '{"n":1}'}},
                {"id": "b", "type": "function", "function": {"name": "get", "arguments": '{"n":2}'}},
            ],
        },
        {"role": "tool", "tool_call_id": "a", "content": "10"},
        {"role": "tool", "tool_call_id": "b", "content": "A chart.\n[image]"},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "From the result of the call b:"},
                {"type": "image_url", "image_url": {"url": PNG}},
                {"type": "text", "text": "Go on."},
            ],
        },
    ],
}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
IN_MESSAGES = {
    "temperature": 0,
    "system": [{"type": "text", "text": "Be brief.\n\nBe kind.", **HOUR}],
    "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
    "tool_choice": {"type": "tool", "name": "get", "disable_parallel_tool_use": True},
    "tools": [{"name": "get", "description": "Get.", "input_schema": SCHEMA, "strict": True, **HOUR}],
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Look."},
                IMAGE,
                {
                    "type": "document",
                    "title": "a.pdf",
                    "source": {"type": "base64", "media_type": "application/pdf", "data": "BBBB"},
                },
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Of another server's.", "signature": "theirs"},
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "a", "name": "get", "input": {"n": 1}},
                {"type": "tool_use", "id": "b", "name": "get", "input": {"n": 2}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "10"},
                {
                    "type": "tool_result",
                    "tool_use_id": "b",
                    "content": [{"type": "text", "text": "A chart."}, IMAGE],
                },
                {"type": "text", "text": "Go on."},
            ],
        },
    ],
}
INPUT_IMAGE = {"type": "input_image", "image_url": PNG}
IN_RESPONSES = {
    "temperature": 0,
    "instructions": "Be brief.",
    "reasoning": {"effort": "low", "summary": "auto"},
    "include": ["reasoning.encrypted_content"],
    "parallel_tool_calls": False,
    "tool_choice": {"type": "function", "name": "get"},
    "text": {"format": {"type": "json_schema", "name": "output", "schema": SCHEMA}},
    "tools": [
        {"type": "function", "name": "get", "description": "Get.", "parameters": SCHEMA, "strict": True}
    ],
    "input": [
        {"role": "developer", "content": "Be kind."},
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Look."},
                INPUT_IMAGE,
                {"type": "input_file", "file_data": PDF, "filename": "a.pdf"},
            ],
        },
        {"type": "reasoning", "summary": [], "encrypted_content": "theirs"},
        {"type": "function_call", "call_id": "a", "name": "get", "arguments": '{"n":1}'},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "function_call", "call_id": "b", "name": "get", "arguments": '{"n":2}'},
        {"type": "function_call_output", "call_id": "a", "output": "10"},
        {
            "type": "function_call_output",
            "call_id": "b",
            "output": [{"type": "input_text", "text": "A chart."}, INPUT_IMAGE],
        },
        {"role": "user", "content": "Go on."},
    ],
}


def sent(wire, dialect=CHAT_ONLY):
    return json.loads(wire.upstream_body("m", 50, dialect))


@pytest.mark.parametrize(("api", "body"), [(Messages, IN_MESSAGES), (Responses, IN_RESPONSES)])
def test_a_request_says_the_same_in_chat_completions(api, body):
    assert api(body).untranslatable(CHAT_ONLY) is None
    assert sent(api(body)) == IN_CHAT


def test_what_is_sent_is_a_request_by_openais_own_types():
    checked = TypeAdapter(CompletionCreateParamsNonStreaming)
    read = checked.validate_python(IN_CHAT)
    assert (len(list(read["messages"])), len(list(read["tools"]))) == (6, 1)


@pytest.mark.parametrize(
    ("api", "given", "carried"),
    [
        (Messages, {"stop_sequences": ["END"]}, {"stop": ["END"]}),
        (Messages, {"thinking": {"type": "enabled", "budget_tokens": 4000}}, {"reasoning_effort": "medium"}),
        (Messages, {"tool_choice": {"type": "any"}}, {"tool_choice": "required"}),
        (Messages, {"tool_choice": {"type": "auto"}, "tools": []}, {}),
        (Responses, {"tool_choice": "auto", "tools": [], "parallel_tool_calls": True}, {}),
        (
            Responses,
            {"text": {"format": {"type": "json_object"}}},
            {"response_format": {"type": "json_object"}},
        ),
        (Responses, {"text": {"format": {"type": "text"}, "verbosity": "low"}}, {"verbosity": "low"}),
    ],
)
def test_each_option_is_carried(api, given, carried):
    said = [{"role": "user", "content": "Hi"}]
    plain = {"model": "m", "stream": False, "max_tokens": 50, "messages": said}
    assert sent(api({"messages": said, "input": said} | given)) == plain | carried


def test_an_error_result_says_so_and_gemini_gets_a_signature_for_an_earlier_call():
    failed = {"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}
    history = [*IN_MESSAGES["messages"][:2], {"role": "user", "content": [failed]}]
    *_, asked, result = sent(Messages({"messages": history}), CHAT_ONLY._replace(is_gemini=True))["messages"]
    assert result["content"] == "Error: no"
    assert asked["tool_calls"][0]["extra_content"]["google"]["thought_signature"]


@translated
@both_ways
def test_text_parallel_calls_and_usage_come_back_and_are_recorded(proxy, key, cast, upstream, api, stream):
    upstream.script = lambda exchange: exchange.answer(ODD_WORDS, CALLS)
    said = ask(proxy, key, api, stream, model="chatty")
    assert (said.text, said.calls, said.tokens) == (RECORDED["reply"], RECORDED["tool_calls"], 18)
    assert recorded(cast) == RECORDED
    [seen] = upstream.seen
    assert seen.path == "/v1/chat/completions" and "anthropic-version" not in seen.headers


def answering(upstream, message, reason="stop", usage=None, **choice):
    async def script(exchange):
        ending = {"index": 0, "finish_reason": reason, **choice}
        if not exchange.body["stream"]:
            return exchange.send({"choices": [ending | {"message": message}], "usage": usage})
        # As Azure begins a stream, and as its filter speaks of one.
        exchange.stream(event({"id": "", "choices": [], "prompt_filter_results": []}) + chunk(message))
        exchange.stream(event({"id": "", "choices": [{"index": 0, "content_filter_results": {}}]}))
        return exchange.stream(event({"choices": [ending], "usage": usage}) + b"data: [DONE]\n\n")

    upstream.script = script


def whole_reply(proxy, key, api, stream, **fields):
    """As the SDK's own types validate it."""
    body = body_for(api, "Hi", model="chatty", **fields)
    if api == MESSAGES:
        with anthropic.Anthropic(base_url=proxy.url, api_key=key) as client:
            if not stream:
                return anthropic.types.Message.model_validate(client.messages.create(**body).to_dict())
            with client.messages.stream(**body) as events:
                return events.get_final_message()
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=key, _strict_response_validation=True) as client:
        reply = client.responses.create(**body, stream=stream)
        return Response.model_validate((list(reply)[-1].response if stream else reply).to_dict())


@translated
@both_ways
def test_it_is_metered_on_upstreams_own_usage_with_its_cached_part(proxy, key, cast, upstream, api, stream):
    usage = {"prompt_tokens": 1210, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 1200}}
    answering(upstream, {"content": "Yes."}, usage=usage)
    used = whole_reply(proxy, key, api, stream).usage
    if api == MESSAGES:
        assert (used.input_tokens, used.cache_read_input_tokens, used.output_tokens) == (10, 1200, 30)
    else:
        assert (used.input_tokens, used.input_tokens_details.cached_tokens, used.total_tokens) == (
            1210,
            1200,
            1240,
        )
    assert cast.events("call")[0]["dollars"] == pytest.approx((10 + 1200 * 0.1 + 30 * 2) / 1e6)


ASKED = {"tool_calls": [{"index": 0, "id": "", "function": {"name": "get", "arguments": '{"n": 1'}}]}


@both_ways
@pytest.mark.parametrize(
    ("message", "ending", "stop_reason", "status"),
    [
        ({"content": "Yes."}, {"reason": "stop"}, "end_turn", "completed"),
        ({"content": "Yes."}, {"reason": "stop", "stop_reason": "END"}, "stop_sequence", "completed"),
        ({"content": "Ye"}, {"reason": "length"}, "max_tokens", "max_output_tokens"),
        ({"content": ""}, {"reason": "content_filter"}, "refusal", "content_filter"),
        ({"refusal": "No."}, {"reason": "stop"}, "refusal", "completed"),
        (ASKED, {"reason": "stop"}, "tool_use", "completed"),
    ],
)
def test_why_it_stopped_is_carried(proxy, key, upstream, stream, message, ending, stop_reason, status):
    answering(upstream, message, **ending)
    said = whole_reply(proxy, key, MESSAGES, stream)
    response = whole_reply(proxy, key, RESPONSES, stream)
    assert said.stop_reason == stop_reason
    assert (response.incomplete_details.reason if response.incomplete_details else response.status) == status
    if message is ASKED:
        assert (said.content[0].input, response.output[0].arguments) == (
            {"INVALID_JSON": '{"n": 1'},
            '{"n": 1',
        )
        assert said.content[0].id and response.output[0].call_id


@translated
@both_ways
@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_comes_back_and_returns_under_upstreams_own_name(proxy, key, upstream, api, stream, field):
    answering(upstream, {field: "Hmm.", "content": "Yes."})
    reply = whole_reply(proxy, key, api, stream)
    more = [{"role": "user", "content": "Sure?"}]
    if api == MESSAGES:
        assert (reply.content[0].thinking, reply.content[1].text) == ("Hmm.", "Yes.")
        history = {"messages": [{"role": "assistant", "content": reply.to_dict()["content"]}, *more]}
    else:
        assert (reply.output[0].content[0].text, reply.output_text) == ("Hmm.", "Yes.")
        history = {"input": reply.to_dict()["output"] + more}
    assert proxy.call(key, api, model="chatty", **history).ok
    assert upstream.seen[1].body["messages"][0] == {"role": "assistant", "content": "Yes.", field: "Hmm."}


@translated
def test_a_stream_is_cut_at_its_cap_and_one_that_breaks_off_raises(proxy, key, cast, upstream, api):
    upstream.script = lambda exchange: exchange.answer(["word "] * 1000)
    said = ask(proxy, key, api, True, model="chatty", cap=50)
    assert said.capped and 50 <= len(said.text.split()) <= 70

    async def breaks_off(exchange):
        exchange.stream(chunk({"content": WORDS[0]}))

    upstream.script = breaks_off
    with pytest.raises(SDK_ERRORS, match="broke off"):
        ask(proxy, key, api, True, model="chatty")
    numbers = [
        one.get("sequence_number") for one in events_of(proxy.call(key, api, model="chatty", stream=True))
    ]
    assert api == MESSAGES or numbers == list(range(len(numbers)))


@translated
def test_upstreams_error_reaches_the_sdk_in_its_own_shape(proxy, key, upstream, api):
    upstream.script = sends({"error": {"code": "context_length_exceeded", "message": "Too long."}}, 400)
    with pytest.raises((anthropic.BadRequestError, openai.BadRequestError), match=r"Too long\."):
        ask(proxy, key, api, False, model="chatty")


UNCARRIED = [
    ("bash_20250124", MESSAGES, {"tools": [{"type": "bash_20250124", "name": "bash"}]}),
    ("search_result", MESSAGES, {"text": [{"type": "search_result"}]}),
    ("from the assistant", MESSAGES, {"messages": [{"role": "assistant", "content": "Once"}]}),
    ("role", MESSAGES, {"messages": [{"role": "tool", "content": "10"}]}),
    ("custom", RESPONSES, {"tools": [{"type": "custom", "name": "grammar"}]}),
    ("truncation", RESPONSES, {"truncation": "auto"}),
    ("top_logprobs", RESPONSES, {"top_logprobs": 3}),
    ("tool_choice", RESPONSES, {"tool_choice": {"type": "allowed_tools"}}),
]


@pytest.mark.parametrize(("named", "api", "fields"), UNCARRIED, ids=[row[0] for row in UNCARRIED])
def test_what_cannot_be_carried_is_refused_by_name_at_no_cost(
    proxy, key, cast, store, upstream, named, api, fields
):
    reply = proxy.call(key, api, model="chatty", **fields)
    assert (reply.status_code, code_of(reply), upstream.seen) == (400, "unsupported_field", [])
    assert named in reply.json()["error"]["param"]
    [call] = cast.events("call")
    assert (call["outcome"], call["blame"], call["tokens"], call["dollars"]) == ("rejected", "request", 0, 0)
    assert store.sessions.status(key)["turns_used"] == 0
    assert proxy.call(key, api, model="small", **fields).ok


def test_which_apis_it_has_is_found_out_once_and_at_no_cost(proxy, key, cast, store, upstream):
    upstream.lacks = NOT_CHAT
    assert proxy.call(key, MESSAGES, model="d", top_k=5).json()["error"]["param"] == "top_k"
    replies = [proxy.call(key, api, model="d") for api in (RESPONSES, MESSAGES, RESPONSES, CHAT)]
    assert [reply.headers.get("X-Labhour-Translated") for reply in replies] == ["chat"] * 3 + [None]
    assert [seen.path for seen in upstream.seen[-4:]] == ["/v1/chat/completions"] * 4
    assert [(call["outcome"], call["tokens"]) for call in cast.events("call")] == [("rejected", 0)] + [
        ("ok", 18)
    ] * 4
    assert store.sessions.status(key)["turns_used"] == 4


@pytest.mark.parametrize(
    ("model", "status", "error"),
    [
        ("e", 400, {"code": "OperationNotSupported", "message": "The responses operation does not work"}),
        ("f", 400, {"message": "Unknown field: store"}),
        ("g", 403, {"message": "Forbidden"}),
    ],
)
def test_an_api_that_is_there_and_cannot_be_used_is_translated_too(
    proxy, key, upstream, model, status, error
):
    refusing(upstream, lambda seen: seen.path == "/v1/responses", {"error": error}, status)
    assert ask(proxy, key, RESPONSES, False, model=model).text == "".join(WORDS)


def test_one_students_404_does_not_change_how_the_class_is_served(proxy, key, upstream):
    unknown = {"error": {"message": "Item with id 'rs_1' not found."}}
    refusing(upstream, lambda seen: b"rs_1" in seen.raw and "responses" in seen.path, unknown, 404)
    assert code_of(proxy.call(key, RESPONSES, "rs_1", model="small")) == "request_rejected"
    assert proxy.call(key, RESPONSES, model="small").ok
    assert {seen.path for seen in upstream.seen} == {"/v1/responses"}


@pytest.mark.parametrize("api", APIS)
def test_named_fields_are_let_through_and_a_header_names_those_that_are_dropped(proxy, key, upstream, api):
    kwargs = {"chat_template_kwargs": {"enable_thinking": False}, "top_k": 5}
    others = {"min_p": 0.1, "user": None, "a\r\nSet-Cookie: é": 1}
    reply = proxy.call(key, api, model="chatty", **kwargs, **others)
    assert reply.headers["X-Labhour-Dropped"] == "a??Set-Cookie???, min_p"
    assert kwargs.items() <= upstream.seen[0].body.items() and "min_p" not in upstream.seen[0].body
    reply = proxy.call(key, api, model="small", chat_template_kwargs=kwargs, stream=True)
    assert reply.headers["X-Labhour-Dropped"] == "chat_template_kwargs"
    assert "X-Labhour-Dropped" not in proxy.call(key, api, model="small").headers


def test_a_field_that_is_let_through_counts_as_prompt(proxy, cast):
    key = cast.session(local_token_budget=500).api_key
    reply = proxy.call(key, model="chatty", chat_template_kwargs={"more": "word " * 2000})
    assert code_of(reply) == "token_budget_exhausted"
