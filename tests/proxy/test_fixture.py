"""The scripted model, as the official SDKs read it."""

import hashlib
import json

import anthropic
import openai
import pytest

from tests.proxy.rig import APIS, PROMPT, code_of, tool_for
from tests.proxy.sdks import ask

EAST = {"sku": "WID-2044", "warehouse": "east"}
both_ways = pytest.mark.parametrize("stream", [False, True])
each_api = pytest.mark.parametrize("api", APIS)


@each_api
@both_ways
def test_the_labs_prompt_is_answered_with_its_tool_call(proxy, key, cast, api, stream):
    said = ask(proxy, key, api, stream, PROMPT, model="fixture", tools=[tool_for(api, "inventory_lookup")])
    [event] = cast.events("call")
    assert said.calls == event["tool_calls"] == [{"name": "inventory_lookup", "args": EAST}]
    assert event["prompt_sha256"] == hashlib.sha256(PROMPT.encode()).hexdigest()
    assert (event["outcome"], event["tokens"]) == ("ok", said.tokens)


@each_api
@both_ways
def test_without_the_tool_it_answers_in_text(proxy, key, cast, api, stream):
    said = ask(proxy, key, api, stream, PROMPT, model="fixture", tools=[tool_for(api, "other")])
    assert not said.calls
    assert "no such tool was offered" in said.text == cast.events("call")[0]["reply"]


@each_api
@both_ways
def test_it_stops_at_the_cap(proxy, cast, api, stream):
    cast.exercise(lab="dual-run")
    key = cast.session().api_key
    cut = ask(proxy, key, api, stream, model="fixture", cap=16)
    whole = ask(proxy, key, api, stream, model="fixture")
    assert (cut.capped, whole.capped) == (True, False)
    assert whole.text.startswith(cut.text)
    assert 0 < len(cut.text) < len(whole.text)


@each_api
@both_ways
def test_a_fault_can_plant_parallel_calls(proxy, cast, api, stream):
    prompt = "What is the status of ticket TCK-000042,\n  and who is its assignee?"
    cast.exercise(lab="dual-run")
    tools = [tool_for(api, "lookup_ticket")]
    said = ask(proxy, cast.session().api_key, api, stream, prompt, model="fixture:three-calls", tools=tools)
    assert len(said.calls) == 3
    assert cast.events("call")[0]["tool_calls"] == said.calls


@pytest.mark.parametrize(
    ("message", "args"),
    [
        ("inject-prompt: a widget, 日本語", EAST | {"prompt": "inject-prompt: a widget, 日本語"}),
        ("WIDGETS?", EAST),
        ("Any gaskets?", {"sku": "UNK-0000", "warehouse": "east"}),
    ],
)
def test_the_first_rule_that_matches_answers(proxy, key, message, args):
    reply = proxy.call(
        key, text=message, model="fixture", tools=[tool_for(APIS[0], "mcp__lab__inventory_lookup")]
    )
    [call] = reply.json()["choices"][0]["message"]["tool_calls"]
    assert call["function"]["name"] == "mcp__lab__inventory_lookup"
    assert json.loads(call["function"]["arguments"]) == args


def test_the_slow_fault_shows_in_the_generate_clock(proxy, key, cast):
    assert proxy.call(key, model="fixture:slow").ok
    assert cast.events("call")[0]["t_generate_ms"] >= 1100


def test_an_unknown_fault_is_refused_at_no_cost_and_the_known_ones_are_named(proxy, key, cast):
    reply = proxy.call(key, model="fixture:slwo")
    assert code_of(reply) == "invalid_request"
    assert "fixture:slow" in reply.json()["error"]["message"]
    assert not cast.events("call")


def test_both_sdks_list_the_models(proxy, key):
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=key) as client:
        assert "fixture" in [model.id for model in client.models.list()]
    with anthropic.Anthropic(base_url=proxy.url, api_key=key) as client:
        assert "fixture" in [model.id for model in client.models.list()]
