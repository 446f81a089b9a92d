"""What is refused, dropped or changed on the way upstream."""

import io
import json
import socket
import urllib.error
import urllib.request

import gevent
import pytest
import requests
from flask import Flask
from hypothesis import given, settings
from hypothesis import strategies as st

from labhour_core.errors import Refusal
from labhour_core.limits import MODEL_REQUEST_BYTES
from labhour_proxy.wire import WIRES
from labhour_proxy.wire.base import Dialect
from labhour_web import app as web
from tests.proxy.rig import APIS, bearer, body_for, code_of

CHAT, RESPONSES, MESSAGES = APIS
CHAT_ONLY = Dialect(lacks=frozenset({"responses", "messages"}))
URL = "https://example.invalid/a.png"


def saying(api, *parts):
    return api, body_for(api, list(parts))


def image(source):
    return {"type": "image", "source": source}


UNMETERED = [
    ("n", CHAT, {"n": 2}),
    ("best_of", CHAT, {"best_of": 3}),
    ("prediction", CHAT, {"prediction": {"type": "content", "content": "x"}}),
    ("audio", CHAT, {"audio": {"voice": "x"}}),
    ("modalities", CHAT, {"modalities": ["text", "audio"]}),
    ("web_search_options", CHAT, {"web_search_options": {}}),
    ("functions", CHAT, {"functions": [{"name": "x"}]}),
    ("web_search", CHAT, {"tools": [{"type": "web_search"}]}),
    ("image_url", *saying(CHAT, {"type": "image_url", "image_url": {"url": URL}})),
    ("video_url", *saying(CHAT, {"type": "video_url", "video_url": {"url": URL}})),
    ("input_audio", *saying(CHAT, {"type": "input_audio"})),
    ("file", *saying(CHAT, {"type": "file", "file": {"file_id": "file-1"}})),
    ("previous_response_id", RESPONSES, {"previous_response_id": "resp_1"}),
    ("conversation", RESPONSES, {"conversation": "conv_1"}),
    ("prompt", RESPONSES, {"prompt": {"id": "pmpt_1"}}),
    ("background", RESPONSES, {"background": True}),
    ("code_interpreter", RESPONSES, {"tools": [{"type": "code_interpreter"}]}),
    ("item_reference", RESPONSES, {"input": [{"id": "msg_1"}]}),
    ("input_image", *saying(RESPONSES, {"type": "input_image", "image_url": URL})),
    (
        "input_file",
        RESPONSES,
        {"input": [{"type": "function_call_output", "output": [{"type": "input_file"}]}]},
    ),
    ("mcp_servers", MESSAGES, {"mcp_servers": [{"url": URL}]}),
    ("container", MESSAGES, {"container": "c1"}),
    ("web_search_20250305", MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    ("image", *saying(MESSAGES, {"type": "tool_result", "content": [image({"type": "url", "url": URL})]})),
    ("document", *saying(MESSAGES, {"type": "document", "source": {"type": "file", "file_id": "f"}})),
]


@pytest.mark.parametrize(("named", "api", "fields"), UNMETERED, ids=[row[0] for row in UNMETERED])
def test_a_way_around_the_cap_is_refused_by_name(proxy, key, cast, upstream, named, api, fields):
    reply = proxy.call(key, api, **fields)
    assert (reply.status_code, code_of(reply)) == (400, "unsupported_field")
    assert named in reply.json()["error"]["param"]
    assert not upstream.seen
    assert not cast.events("call")
    assert cast.events("refusal")[0]["codes"] == ["unsupported_field"]


@pytest.mark.parametrize(
    "path", ["/v1/completions", "/v1/images/generations", "/chat/completions", "/v1/v1/messages"]
)
def test_other_routes_are_refused(proxy, key, upstream, path):
    reply = proxy.post(key, path, json=body_for(CHAT, "Hi"))
    assert (reply.status_code, code_of(reply)) == (404, "unknown_route")
    assert not upstream.seen


def test_only_known_fields_go_upstream(proxy, key, upstream):
    extra = {"n": 1, "n_predict": -1, "service_tier": "priority", "store": True, "ignore_eos": True}
    assert proxy.call(key, temperature=0, max_completion_tokens=40, max_tokens=90, **extra).ok
    sent = {"model": "mock-model", "stream": False, "max_tokens": 40, "temperature": 0}
    assert upstream.seen[0].body == body_for(CHAT, "Hello.") | sent


def test_the_caps_field_is_a_setting(start_proxy, key, upstream):
    with start_proxy(upstream_cap_field="max_completion_tokens") as proxy:
        assert proxy.call(key, cap=40).ok
    assert upstream.seen[0].body["max_completion_tokens"] == 40
    assert "max_tokens" not in upstream.seen[0].body


def test_anthropics_headers_go_upstream_as_sent(proxy, key, upstream):
    headers = {"anthropic-version": "2024-01-01", "anthropic-beta": "one,two"}
    url, body = f"{proxy.url}/v1/messages?beta=true", body_for(MESSAGES, "Hi")
    assert requests.post(url, json=body, headers=headers | {"x-api-key": key}).ok
    assert headers.items() <= upstream.seen[0].headers.items()
    assert key not in str(upstream.seen[0].headers)


@pytest.mark.parametrize(("cap", "budget"), [(1500, 1499), (1025, 1024), (1024, None)])
def test_a_thinking_budget_is_kept_below_the_cap(proxy, key, upstream, cap, budget):
    assert proxy.call(key, MESSAGES, cap=cap, thinking={"type": "enabled", "budget_tokens": 9000}).ok
    assert upstream.seen[0].body.get("thinking", {}).get("budget_tokens") == budget


def test_an_inline_image_is_not_estimated_as_its_text(proxy, key, upstream):
    part = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBORw0K" * 50_000}}
    assert proxy.call(key, text=[part]).ok
    assert upstream.seen[0].body["max_tokens"] < 400


GOOD = json.dumps(body_for(CHAT, "Hi"))[:-1]
MALFORMED = [
    b"",
    b"[]",
    b"{}",
    b"\x89PNG\r\n\x1a\n\0\0\xff\xfe\x81",
    '{"messages": "Hi"}',
    '{"messages": [{"role": "user", "content": 5}]}',
    '{"messages": [{"role": "user", "content": "\\ud83d"}]}',
    "[" * 100_000,
    *(f"{GOOD}, {field}}}" for field in ('"temperature": NaN', '"seed": ' + "9" * 5000, '"stream": "yes"')),
    *(f'{GOOD}, "max_tokens": {cap}}}' for cap in ("0", "-1", "true", "1.5", '"5"', "1e999")),
]


@pytest.mark.parametrize("body", MALFORMED, ids=range(len(MALFORMED)))
def test_a_malformed_request_is_refused_clearly(proxy, key, upstream, body):
    reply = proxy.post(key, f"/v1/{CHAT}", data=body)
    assert (reply.status_code, code_of(reply)) == (400, "invalid_request")
    assert not upstream.seen


def test_a_huge_cap_is_clamped(proxy, key):
    assert proxy.call(key, cap=10**90).ok


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_past_the_limit_is_refused(proxy, key, chunked):
    body = b" " * (MODEL_REQUEST_BYTES + 1)
    reply = requests.post(f"{proxy.url}/v1/{CHAT}", iter([body]) if chunked else body, headers=bearer(key))
    assert (reply.status_code, code_of(reply)) == (413, "request_too_large")


@pytest.mark.parametrize("known", [True, False])
def test_a_client_that_sends_all_before_it_reads_gets_its_refusal(proxy, key, known):
    """urllib asks for the connection to be closed, which resets it if some of the request is unread."""
    headers = bearer(key if known else "lhs_unknown")
    request = urllib.request.Request(f"{proxy.url}/v1/{CHAT}", b" " * (MODEL_REQUEST_BYTES + 1), headers)
    with pytest.raises(urllib.error.HTTPError) as caught:
        urllib.request.urlopen(request)
    with caught.value as reply:
        assert json.load(reply)["error"]["code"] == ("request_too_large" if known else "invalid_key")


def test_a_flood_of_bad_requests_counts_towards_the_rate(proxy, cast):
    cast.exercise(calls_per_minute=3)
    key = cast.session().api_key
    assert "too_many_calls" in [code_of(proxy.call(key, n=2)) for _ in range(8)]


WORDS = st.sampled_from(
    "messages input tools content type role user tool text function name source data image image_url url "  # noqa: SIM905
    "tool_result output function_call_output file input_image thinking budget_tokens system tool_choice "
    "output_config format reasoning include function_call tool_use call_id tool_calls assistant "
    "stream stream_options modalities custom base64 document".split()
)
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, 0, 7, 1.5, ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=2)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(extra=OBJECTS, message=OBJECTS, part=OBJECTS, kind=VALUES)
def test_any_json_is_either_refused_or_forwarded_with_a_cap(extra, message, part, kind):
    said = [{"role": "user", "content": [{"type": kind, **part}], **message}]
    for history in (said, [{"role": "user", "content": "Hi"}]):
        for api in WIRES:
            try:
                wire = api({"messages": history, "input": history, **extra})
            except Refusal as refusal:
                assert refusal.code in ("invalid_request", "unsupported_field")
            else:
                assert json.loads(wire.upstream_body("m", 20, Dialect()))[api.cap_fields[0]] == 20
                assert json.loads(wire.upstream_body("m", 20, CHAT_ONLY))["max_tokens"] == 20
                refusals = {
                    one.status for one in (wire.untranslatable(CHAT_ONLY), wire.request.mistake()) if one
                }
                assert refusals <= {400}


def test_a_body_that_never_ends_is_given_up_on(monkeypatch):
    class Stalled(io.BytesIO):
        def readinto(self, _):
            gevent.sleep(60)

    monkeypatch.setattr(web, "BODY_READ_SECONDS", 0.01)
    options = {"input_stream": Stalled(b"unsent"), "environ_base": {"gunicorn.socket": None}}
    with Flask("test").test_request_context(**options), pytest.raises(Refusal, match="too long to arrive"):
        web.read_body(100)


@pytest.mark.parametrize("head", ["GET /v1/models HTTP/1.1\r\nAuthorization Bearer {}", "GET /v1/models {}"])
def test_a_key_in_a_malformed_request_is_not_logged(proxy, key, head):
    logged = len(proxy.log.read_text())
    with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as client:
        client.sendall(f"{head.format(key)}\r\n\r\n".encode())
        assert b" 400 " in client.recv(100)
    assert "[key]" in proxy.log.read_text()[logged:]
    assert key not in proxy.log.read_text()
