"""The model is too small to call tools, so these hold it to text, usage and limits."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from labhour_proxy.estimate import estimate_text
from tests.helpers import eventually
from tests.proxy.rig import APIS, CLASS_KEY, bearer, code_of
from tests.proxy.samples import SAMPLES
from tests.proxy.sdks import BARE_EVENTS, ask

pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]

CHAT = APIS[0]
STORY = "Tell me a very long story about a lighthouse."


# llama.cpp's Responses events have no `content_index`, so the SDK's helper fails on them even with no proxy.
@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, BARE_EVENTS])
def test_each_sdk_gets_an_answer_and_the_ledger_has_the_servers_own_usage(proxy, key, cast, api, stream):
    exact = {"extra_body": {"temperature": 0}}
    said = ask(proxy, key, api, stream, "What is the capital of France?", cap=30, **exact)
    [call] = cast.events("call")
    assert "Paris" in said.text
    assert (call["backend"], call["outcome"]) == ("live", "ok")
    assert (call["reply"], call["tokens"]) == (said.text, said.tokens)


def test_a_cap_clamped_to_the_budget_is_obeyed_and_then_the_session_is_spent(proxy, key, cast):
    key = cast.session(local_token_budget=100, timeout_seconds=120).api_key
    said = ask(proxy, key, CHAT, True, STORY, cap=32000, temperature=0)
    assert said.capped
    assert cast.events("call")[0]["outcome"] == "ok"
    # The server adds a system prompt of its own, which no estimate can know of.
    assert 100 <= said.tokens <= 130
    assert code_of(proxy.call(key)) == "token_budget_exhausted"


def test_structured_output_passes_through(proxy, key):
    schema = {"type": "object", "properties": {"warehouse": {"enum": ["east"]}}, "required": ["warehouse"]}
    wanted = {
        "type": "json_schema",
        "json_schema": {"name": "x", "schema": schema | {"additionalProperties": False}},
    }
    said = ask(proxy, key, CHAT, False, "Which warehouse?", cap=40, temperature=0, response_format=wanted)
    assert json.loads(said.text) == {"warehouse": "east"}


def test_hanging_up_frees_the_servers_only_slot(proxy, key, cast):
    with (
        proxy.raw_call(key, text=STORY, stream=True, temperature=0) as client,
        client.makefile("rb") as lines,
    ):
        next(line for line in lines if b'"content":"' in line)
    assert eventually(lambda: cast.events("call"))[0]["outcome"] == "disconnected"
    assert proxy.call(key, cap=2).ok


def test_students_take_turns_at_one_slot(proxy, key, cast):
    keys = [cast.session(f"s{number}", timeout_seconds=120).api_key for number in range(4)]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda key: proxy.call(key, text=STORY, cap=16, temperature=0).ok, keys))
    assert any(call["t_queue_ms"] > 0 for call in cast.events("call"))


def test_a_prompt_beyond_the_context_is_explained(proxy, key):
    reply = proxy.call(key, text="7" * 9000, cap=5)
    assert (code_of(reply), reply.headers["x-should-retry"]) == ("request_rejected", "false")
    assert "context" in reply.json()["error"]["message"]


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
NO_CALL = [{"role": "assistant", "tool_calls": [{"id": "a"}]}, {"role": "user", "content": "Go on."}]


@pytest.mark.parametrize(
    "fields",
    [{"text": [IMAGE]}, {"messages": NO_CALL}, {"tools": [{"type": "function"}]}],
)
def test_a_bad_request_is_the_students_though_the_server_may_call_it_a_500(proxy, key, cast, fields):
    assert code_of(proxy.call(key, cap=5, **fields)) == "request_rejected"
    assert cast.events("call")[0]["blame"] == "request"


def test_the_doctors_probe_finds_the_model(proxy, store):
    assert proxy.get("", f"/internal/upstream?token={store.probes.issue()}").json()["status"] == "ok"


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_holds_against_the_servers_tokenizer(model_url, kind):
    counted = requests.post(
        f"{model_url}/tokenize", json={"content": SAMPLES[kind]}, headers=bearer(CLASS_KEY)
    )
    assert estimate_text(SAMPLES[kind]) >= 0.75 * len(counted.json()["tokens"])
