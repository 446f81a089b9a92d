"""The scripted model refuses what hosted APIs refuse, and names the mistake."""

import json

import pytest

from labhour_proxy.wire import Chat, Messages, Responses
from tests.laptop import course, laptop  # noqa: F401
from tests.proxy.rig import APIS, body_for, code_of, tool_for

CHAT, RESPONSES, MESSAGES = APIS
WIRES = dict(zip(APIS, (Chat, Responses, Messages), strict=True))
USER = {"role": "user", "content": "Hi"}


def asks(api, *ids, arguments=None):
    if api == MESSAGES:
        blocks = [{"type": "tool_use", "id": one, "name": "get", "input": arguments or {}} for one in ids]
        return [{"role": "assistant", "content": blocks}]
    function = {"name": "get", "arguments": arguments or "{}"}
    if api == RESPONSES:
        return [{"type": "function_call", "call_id": one, **function} for one in ids]
    calls = [{"id": one, "type": "function", "function": function} for one in ids]
    return [{"role": "assistant", "content": None, "tool_calls": calls}]


def gives(api, *ids):
    if api == MESSAGES:
        blocks = [{"type": "tool_result", "tool_use_id": one, "content": "10"} for one in ids]
        return [{"role": "user", "content": blocks}]
    if api == RESPONSES:
        return [{"type": "function_call_output", "call_id": one, "output": "10"} for one in ids]
    return [{"role": "tool", "tool_call_id": one, "content": "10"} for one in ids]


def saying(api, *history, **fields):
    return body_for(api, "", **{"input" if api == RESPONSES else "messages": [USER, *history]} | fields)


def mistake(api, *history, **fields):
    found = WIRES[api](saying(api, *history, **fields)).request.mistake()
    return found.message if found else ""


@pytest.mark.parametrize("api", APIS)
def test_each_call_needs_its_result_and_each_result_its_call(api):
    assert not mistake(
        api, *asks(api, "a", "b"), *gives(api, "b", "a"), *asks(api, "c"), *gives(api, "c"), USER
    )
    assert '"x" answers no call' in mistake(api, *gives(api, "x"))
    assert '"x" answers no call' in mistake(api, *asks(api, "a"), *gives(api, "x"))
    assert '"a" answers no call' in mistake(api, *gives(api, "a"), *asks(api, "a"))
    assert '"b"' in mistake(api, *asks(api, "a", "b"), *gives(api, "a"))
    assert '"get" has no result' in mistake(api, *asks(api, "a"), USER)


@pytest.mark.parametrize("api", APIS)
def test_only_responses_lets_a_result_come_late_or_twice(api):
    assert ("no result" in mistake(api, *asks(api, "a"), USER, *gives(api, "a"))) == (api != RESPONSES)
    assert ("two results" in mistake(api, *asks(api, "a"), *gives(api, "a", "a"))) == (api != RESPONSES)


@pytest.mark.parametrize("api", APIS)
def test_tools_calls_and_roles_must_have_their_apis_own_form(api):
    other = APIS[APIS.index(api) - 1]
    assert not mistake(api, tools=[tool_for(api, "inventory_lookup")])
    assert "only letters" in mistake(api, tools=[tool_for(api, "inventory.lookup")])
    assert "A tool " in mistake(
        api, tools=[tool_for(other, "get") | {"type": "custom" if api == MESSAGES else "function"}]
    )
    assert "none to call" in mistake(api, tool_choice={"type": "any"} if api == MESSAGES else "required")
    assert 'the role "model"' in mistake(api, {"role": "model", "content": "Hello"})
    assert "no content" in mistake(api, {"role": "user"})
    arguments = '{"n": 1}' if api == MESSAGES else {"n": 1}
    assert "name" in mistake(api, *asks(api, "a", arguments=arguments), *gives(api, "a"))


def test_messages_needs_its_cap_and_its_results_first():
    assert "max_tokens is required" in mistake(MESSAGES, max_tokens=None)
    [results] = gives(MESSAGES, "a")
    results["content"].insert(0, {"type": "text", "text": "Here."})
    assert "must come first" in mistake(MESSAGES, *asks(MESSAGES, "a"), results)


@pytest.mark.parametrize("api", APIS)
def test_in_a_packet_lab_it_costs_a_turn_and_a_live_model_is_left_to_judge(proxy, key, cast, store, api):
    body = saying(api, *gives(api, "x"), stream=True)
    reply = proxy.post(key, f"/v1/{api}", json=body | {"model": "fixture"})
    assert (reply.status_code, code_of(reply)) == (400, "invalid_request")
    assert '\\"x\\" answers no call' in reply.text
    [call] = cast.events("call")
    assert (call["outcome"], call["blame"], call["tokens"]) == ("rejected", "request", 0)
    assert store.sessions.status(key)["turns_used"] == 1
    assert proxy.post(key, f"/v1/{api}", json=body).ok


ORPHANS = """
import json, sys
import labkit

tools, messages = labkit.list_tools(), [{"role": "user", "content": labkit.prompt()}]
try:
    for _ in range(8):
        message, _ = labkit.chat(messages, tools, labkit.model())
        if not labkit.tool_calls(message):
            labkit.answer(message["content"])
            break
        for _, name, arguments in labkit.tool_calls(message):
            messages.append(labkit.tool_result("x", labkit.call_tool(f"/{name}", arguments)[1]))
except BaseException as error:
    open("told.json", "w").write(json.dumps(str(error)))
"""


@pytest.mark.parametrize("offline", [False, True])
def test_a_loop_that_drops_the_models_message_fails_tool_loop(course, offline):  # noqa: F811
    student, exercise = course.at_work("tool-loop")
    student.write({"agent.py": ORPHANS})
    where = "tool-loop --offline" if offline else exercise
    [episode] = student(f"labhour eval {where} --json --task one_call -- python agent.py", expect=None).json[
        "episodes"
    ]
    assert (episode["verdict"], episode["score"]) == ("fail", 0.25)
    assert "answers no call" in json.loads(student.read("told.json"))
