"""A class whose upstream has only Chat Completions, and a stand-in for a model that can do tool-loop's tasks.

It reads the request with none of labhour's code, and refuses one that is not well formed.
"""

import json
import re

import pytest

from tests.deploy.classes import Served
from tests.laptop import Course
from tests.mock_upstream import MODEL, MockUpstream

_FIELDS = {"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stop", "temperature"}
_FIELDS |= {"stream", "stream_options", "max_tokens", "response_format"}


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def _results(messages):
    """By call, in the order of the calls. smolagents gives them as the user's text."""
    asked, results = [], {}
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in asked
            results[message["tool_call_id"]] = message["content"]
            continue
        assert len(results) == len(asked) and message["role"] in ("system", "user", "assistant")
        asked += [call["id"] for call in message.get("tool_calls") or ()]
    observed = [_text(one) for one in messages if one["role"] == "user" and "Observation:" in _text(one)]
    return "\n".join([_text({"content": results[one]}) for one in asked] + observed).replace("\\", "")


def _next(task, seen):
    """Calls, or the answer."""

    def found(field):
        return re.findall(rf"""["']{field}["']: ?["']?(\w+)""", seen)

    parcels = re.findall(r"P\d{6}", task)
    if "depot" in task:
        if depot := found("depot"):
            return f"It is at depot {depot[0]}."
        if parcel := found("parcel_id"):
            return [("get_parcel", {"parcel_id": parcel[0]})]
        if customer := found("customer_id"):
            return [("latest_parcel", {"customer_id": customer[0]})]
        return [("find_customer", {"email": re.search(r"\S+@example\.com", task)[0]})]
    if (grams := found("grams")) and "Sort" in task:
        return ", ".join(parcel for _, parcel in sorted(zip(grams, parcels, strict=True)))
    if grams and "delivered" not in task:
        return f"It weighs {grams[0]} grams."
    return [("get_parcel", {"parcel_id": parcel}) for parcel in re.findall(r"now (P\d+)", seen) or parcels]


async def clerk(exchange):
    body = exchange.body
    try:
        assert body.keys() <= _FIELDS
        task = next(_text(one) for one in body["messages"] if one["role"] == "user")
        step = _next(task, _results(body["messages"]))
        names = [tool["function"]["name"] for tool in body.get("tools", ())]
    except (AssertionError, LookupError, TypeError, StopIteration) as error:
        return exchange.send({"error": {"message": f"Malformed: {error!r}"}}, 400)
    if not names and not isinstance(step, str):
        step = "gave up"  # CrewAI's last request, when it has run out of steps, offers no tool.
    if isinstance(step, str) and (ends := [name for name in names if name.startswith("final_")]):
        step = [(ends[0], {"answer": step})]
    whole, events = exchange.reply(
        *([re.findall(r"\S+\s*", step), ()] if isinstance(step, str) else [(), step])
    )
    # Each call has an id of its own, and nothing that only some servers send.
    sent = b"".join(events) if body.get("stream") else json.dumps(whole).encode()
    sent = sent.replace(b'"call_', b'"call_%d_' % len(body["messages"])).replace(
        b', "signature": "kept"', b""
    )
    return exchange.stream(sent) if body.get("stream") else exchange.send(sent)


@pytest.fixture(scope="module")
def chat_only_stack(tmp_path_factory):
    with MockUpstream(chat_only=True) as upstream:
        upstream.script = clerk
        settings = {"LABHOUR_UPSTREAM_URL": upstream.url, "LABHOUR_UPSTREAM_MODEL": MODEL}
        with Served(tmp_path_factory.mktemp("chat-only"), **settings) as stack:
            yield stack


@pytest.fixture
def chat_only_course(chat_only_stack, laptop):
    return Course(chat_only_stack, laptop)
