import json

import pytest

from labhour import Unchecked, gate_shape
from labhour_core.results.events import read_event
from labhour_grader.formats import traces
from labhour_grader.formats.turns import prompt_hash
from tests.gates.kit import CATALOG, reference

EAST = {"sku": "WID-2044", "warehouse": "east"}


def event(number, kind, fields):
    return read_event(
        {"id": f"{number}-0", "kind": kind, "at": "2026-01-05T10:00:00Z", "session": "s", **fields}
    )


def call(number, *tool_calls, **fields):
    said = [{"name": name, "args": args} for name, args in tool_calls]
    usual = {"outcome": "ok", "t_generate_ms": number, "tool_calls": said}
    return event(number, "call", usual | fields)


def tool(number, name, args, **fields):
    done = {"name": name, "args": args, "status": 200, "t_execute_ms": number}
    return event(number, "tool", done | fields)


def test_two_clock_lines_from_the_ledger_make_a_witnessed_packet(course):
    student, exercise = course.at_work("two-clock")
    texts = ("widget", "inject-prompt", "gasket", "widget --fault 500")
    sessions = [student.session(f"python recorder.py --out unused {text}") for text in texts]
    printed = student("labhour trace --as two-clock", *sessions).out
    lines = [json.loads(line) for line in printed.splitlines()]
    assert [(line["status"], line["pass"]) for line in lines] == [
        (200, True),
        (None, False),
        (404, True),
        (500, False),
    ]
    assert (lines[1]["shape_errors"], lines[1]["t_execute_ms"]) == (["forbidden:['prompt']"], None)
    assert {(line["clocks"], line["user_text"]) for line in lines} == {("server", None)}

    student("labhour trace --as two-clock --out two_clock_ledger.jsonl", *sessions)
    assert student.read("two_clock_ledger.jsonl") == printed
    student.write({"matrix.json": reference("two-clock")["matrix.json"]})
    assert student("labhour submit", exercise, ".").out.startswith("PASS (witnessed)")


def test_a_turn_is_raw_and_names_its_backend_and_prompt(course):
    student, _ = course.at_work("tool-receipt")
    session = student.session("python capture.py miss --model fixture:key-case")
    turn = student("labhour trace --as turn --out turns/live.json --json", session).json
    assert turn == student.load("turns/live.json")
    assert turn == {
        "tool": "create_ticket",
        "arguments": {"Title": "Pager duty runbook is stale", "Priority": "high", "Project_ID": "ops-214"},
        "backend": "fixture",
        "prompt_sha256": prompt_hash(CATALOG.get("tool-receipt").spec.prompt),
    }


def test_a_run_has_the_calls_and_the_prose_that_the_agent_saw(course):
    student, _ = course.at_work("dual-run")
    session = student.session("python agent_runner.py --model fixture:assumes --out own.json")
    run, own = student("labhour trace --as run", session).json, student.load("own.json")
    assert run == own | {"events": [event for event in own["events"] if "content" in event]}


def test_what_cannot_be_traced_says_why(course):
    student, _ = course.at_work("two-clock")
    idle = student.session("python -c pass")
    for form in ("two-clock", "turn", "run"):
        assert student("labhour trace --json --as", form, idle, expect=3).json["reasons"] == [
            "nothing_to_trace"
        ]
    assert student("labhour trace --json --as run", idle, "x", expect=1).json["errors"] == [
        "one_session_only"
    ]
    assert course.student()("labhour trace --json --as run", idle, expect=1).json["errors"] == [
        "unknown_session"
    ]


def test_an_execution_belongs_to_the_last_request_before_it():
    asked = ("inventory_lookup", EAST)
    lines = traces.clock_lines(
        [call(1, asked), call(2, asked), tool(3, "inventory.lookup", EAST)], None, gate_shape
    )
    assert [(line["t_generate_ms"], line["t_execute_ms"]) for line in lines] == [(1, None), (2, 3)]


def test_a_frameworks_prefix_is_taken_off_a_tool_that_was_executed():
    events = [
        call(1, ("mcp__lab__inventory_lookup", EAST), ("mcp__lab__other", {})),
        tool(2, "inventory.lookup", EAST),
    ]
    assert [one["name"] for one in traces.run(events, None)["tool_calls"]] == ["inventory_lookup"]
    assert traces.clock_lines(events, None, gate_shape)[0]["status"] == 200


def test_a_run_counts_retries_and_falls_back_on_what_was_executed():
    run = traces.run([call(1, outcome="timed_out"), call(2, reply="Done."), tool(3, "find", {"a": 1})], None)
    assert run == {
        "tool_calls": [{"name": "find", "args": {"a": 1}}],
        "events": [{"content": "Done."}],
        "retries": 1,
    }


def test_clipped_arguments_are_never_passed_off_as_whole():
    with pytest.raises(Unchecked) as raised:
        traces.run([tool(1, "find", None, clipped=True)], None)
    assert raised.value.code == "arguments_clipped"
