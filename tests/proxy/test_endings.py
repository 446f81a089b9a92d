"""The scripted model ends as a request demands: through a tool, or in a schema."""

import datetime
import enum
import json
import uuid
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from labhour_core.models.examples import example
from tests.proxy.rig import APIS, PROMPT, tool_for
from tests.proxy.sdks import ask

both_ways = pytest.mark.parametrize("stream", [False, True])
each_api = pytest.mark.parametrize("api", APIS)


class Wanted(BaseModel):
    sku: str
    warehouse: Literal["west", "east"]
    urgent: bool


def tool(api, name, schema):
    shown = tool_for(api, name)
    shown.get("function", shown)["input_schema" if api == "messages" else "parameters"] = schema
    return shown


@each_api
@both_ways
def test_where_a_tool_is_required_it_acts_first_and_ends_through_the_finishing_tool(proxy, cast, api, stream):
    cast.exercise(lab="session-envelope")
    key = cast.session().api_key
    schema = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
    tools = [tool(api, "final_answer", schema), tool_for(api, "inventory_lookup"), tool_for(api, "search")]
    fields = {
        "model": "fixture",
        "tools": tools,
        "tool_choice": {"type": "any"} if api == "messages" else "required",
    }
    assert [call["name"] for call in ask(proxy, key, api, stream, PROMPT, **fields).calls] == [
        "inventory_lookup"
    ]
    [call] = ask(proxy, key, api, stream, "Hello.", **fields).calls
    assert call["name"] == "final_answer"
    assert call["args"]["answer"].startswith("This is the lab's scripted fixture model.")


@each_api
@both_ways
def test_a_forced_tool_is_called_with_what_the_script_knows(proxy, key, api, stream):
    choice = {
        "chat/completions": {"type": "function", "function": {"name": "Wanted"}},
        "responses": {"type": "function", "name": "Wanted"},
        "messages": {"type": "tool", "name": "Wanted"},
    }[api]
    tools = [tool(api, "Wanted", Wanted.model_json_schema()), tool_for(api, "inventory_lookup")]
    said = ask(proxy, key, api, stream, PROMPT, model="fixture", tools=tools, tool_choice=choice)
    assert said.calls == [
        {"name": "Wanted", "args": {"sku": "WID-2044", "warehouse": "east", "urgent": False}}
    ]


@each_api
@both_ways
def test_it_answers_in_the_schema_asked_for(proxy, key, api, stream):
    schema = Wanted.model_json_schema()
    fields = {
        "chat/completions": {
            "response_format": {"type": "json_schema", "json_schema": {"name": "w", "schema": schema}}
        },
        "responses": {
            "extra_body": {"text": {"format": {"type": "json_schema", "name": "w", "schema": schema}}}
        },
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
    }[api]
    said = ask(proxy, key, api, stream, PROMPT, model="fixture", **fields)
    assert Wanted.model_validate_json(said.text) == Wanted(sku="WID-2044", warehouse="east", urgent=False)


def test_a_tools_result_fills_the_schema_and_json_mode_gives_an_object(proxy, key):
    call = {"id": "c", "type": "function", "function": {"name": "inventory_lookup", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": PROMPT},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": '{"qty": 12}'},
    ]
    said = ask(
        proxy,
        key,
        APIS[0],
        False,
        model="fixture",
        messages=messages,
        response_format={"type": "json_object"},
    )
    assert json.loads(said.text) == {"sku": "WID-2044", "warehouse": "east", "qty": 12}


def test_the_labs_own_tool_is_never_called_just_to_end(proxy, cast):
    cast.exercise(lab="dual-run")
    tools = [tool_for(APIS[0], "mcp__lab__lookup_ticket")]
    said = ask(
        proxy, cast.session().api_key, APIS[0], False, model="fixture", tools=tools, tool_choice="required"
    )
    assert said.text and not said.calls


@each_api
def test_call_ids_sort_in_the_order_of_the_calls(proxy, cast, api):
    cast.exercise(lab="dual-run")
    prompt = "What is the status of ticket TCK-000042, and who is its assignee?"
    key = cast.session().api_key
    for _ in range(4):
        reply = proxy.call(
            key, api, prompt, model="fixture:three-calls", tools=[tool_for(api, "lookup_ticket")]
        ).json()
        calls = reply.get("content") or reply.get("output") or reply["choices"][0]["message"]["tool_calls"]
        ids = [call.get("call_id", call["id"]) for call in calls]
        assert ids == sorted(set(ids)) and len(ids) == 3


class Mood(enum.Enum):
    GOOD = "good"


class Node(BaseModel):
    name: str = Field(min_length=40, max_length=50)
    parent: "Node | None"
    children: list["Node"]


class Everything(BaseModel):
    count: int = Field(gt=100)
    share: float = Field(gt=0, lt=1)
    mood: Mood
    kind: Literal["only"]
    when: datetime.datetime
    ident: uuid.UUID
    pair: tuple[int, str]
    some: list[Wanted] = Field(min_length=2)
    either: int | Wanted
    table: dict[str, int]
    tree: Node
    cents: int


def test_an_example_fits_what_pydantic_writes():
    value = example(Everything.model_json_schema(), "A7 got 1250 cents.", {"SKU": "WID-1", "mood": "bad"})
    made = Everything.model_validate_json(json.dumps(value), strict=True)
    assert (made.cents, made.some[0].sku) == (1250, "WID-1")


KEYS = "type enum const $ref allOf anyOf items prefixItems properties required default examples format"
BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems"
WORDS = st.sampled_from(["#", "#/items", "object", "array", "string", "integer", "number", "boolean", "null"])
NONSENSE = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(f"{KEYS} {BOUNDS}".split()), inner)
    ),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(NONSENSE)
def test_no_schema_stops_it(schema):
    assert len(json.dumps(example(schema, "It is 3.", {"type": 1}), allow_nan=False)) < 500_000


def test_a_schema_that_explodes_gives_a_bounded_value():
    schema = {"type": "array", "minItems": 10**9, "items": {"$ref": "#"}}
    assert len(json.dumps(example(schema, "x", {}))) < 50_000
