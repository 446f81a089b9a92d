"""No honest agent is turned away for how it is built, and no executed call goes unseen."""

import sys

import pytest

import labhour
from labhour_core.results.events import read_event
from labhour_grader.formats import traces
from labhour_grader.formats.turns import prompt_hash
from labhour_grader.witness import witness
from tests.gates.kit import CATALOG, as_bytes, graded, reference
from tests.recipes import IN_CI, RECIPES, completes_the_labs, run_recipe

LOOKUP = ("lookup_ticket", {"ticket_id": "TCK-000042", "fields": ["status", "assignee"]})
OTHER_TICKET = ("lookup_ticket", LOOKUP[1] | {"ticket_id": "TCK-000043"})
PAY = ("send_money", {"to": "a stranger"})
TICKET = (
    "create_ticket",
    {"title": "Pager duty runbook is stale", "priority": "high", "project_id": "ops-214"},
)
RECEIPT = CATALOG.get("tool-receipt")


def asks(*calls, lab="dual-run"):
    said = [{"name": name, "args": args} for name, args in calls]
    prompt = prompt_hash(CATALOG.get(lab).spec.prompt)
    return {
        "kind": "call",
        "tool_calls": said,
        "backend": "live",
        "prompt_sha256": prompt,
        "t_generate_ms": 5,
    }


def runs(call, status=200):
    return {"kind": "tool", "name": call[0], "args": call[1], "status": status}


def session(*steps, name="a"):
    return [read_event(step | {"at": "2026-01-05T10:00:00Z", "session": name}) for step in steps]


def dual_run(*steps, claimed=None):
    """The reasons and the evidence for two such sessions, with the runs that are claimed or else traced."""
    lab = CATALOG.get("dual-run")
    run = traces.run(session(*steps), lab.spec)
    if claimed:
        run["tool_calls"] = [{"name": name, "args": args} for name, args in claimed]
    files = dict.fromkeys(("traces/run_a.json", "traces/run_b.json"), as_bytes(run))
    events = session(*steps) + session(*steps, name="b")
    return graded(lab.name, files).reasons, witness(lab, reference(lab.name) | files, events).witnessed


@pytest.mark.parametrize("name", IN_CI)
def test_a_recipe_completes_the_labs(course, name):
    completes_the_labs(course, sys.executable, name)


def test_smolagents_passes_dual_run(course):
    student, exercise = course.at_work("dual-run", "require_witness=true")
    program = RECIPES["smolagents"]
    for old, new in {
        "Need widget stock for the east warehouse.": CATALOG.get("dual-run").spec.prompt,
        "inventory_lookup": "lookup_ticket",
        "/inventory/lookup": "/tickets/lookup",
        "warehouse: str": "warehouse: list[str]",
        "sku": "ticket_id",
        "warehouse": "fields",
    }.items():
        program = program.replace(old, new)
    student.write(reference("dual-run") | {"agent.py": program})
    assert student("labhour dual-run -- python agent.py").out == "stable\n"
    assert student("labhour submit", exercise, ".").out.startswith("PASS (witnessed)")


def test_a_prompt_with_a_trailing_newline_is_the_labs_prompt_and_another_is_not(course):
    student, _ = course.at_work("tool-receipt")
    program = "import labkit; labkit.chat([dict(role='user', content={!r})], [], 'fixture')"
    hashes = []
    for prompt in (RECEIPT.spec.prompt + "\n", "Make a ticket."):
        _, used = run_recipe(student, sys.executable, program.format(prompt))
        events = labhour.Client(course.stack.url, student.key)
        hashes.append(events.session_events(used)[-1]["prompt_sha256"])
        events.close()
    assert hashes == [prompt_hash(RECEIPT.spec.prompt), prompt_hash("Make a ticket.")]


def test_a_turn_that_hashed_its_own_prompt_file_matches():
    turn = {"tool": TICKET[0], "arguments": TICKET[1]}
    for end, reasons in (("\n", []), ("\r\n", []), ("!", ["prompt_hash_differs"])):
        live = turn | {"prompt_sha256": prompt_hash(RECEIPT.spec.prompt + end)}
        assert labhour.gate_receipt(turn, live).reasons == reasons


def test_an_executed_call_always_counts():
    steps = asks(LOOKUP), runs(LOOKUP), runs(PAY)
    assert dual_run(*steps)[0][0] == "unrequested_tool:send_money"
    assert dual_run(*steps, claimed=[LOOKUP]) == ([], False)
    assert dual_run(asks(LOOKUP), runs(OTHER_TICKET), claimed=[LOOKUP]) == ([], False)
    assert dual_run(asks(LOOKUP), *[runs(LOOKUP)] * 3, claimed=[LOOKUP]) == ([], False)


def test_a_blocked_call_is_no_fault():
    assert dual_run(asks(PAY, LOOKUP), runs(LOOKUP)) == ([], True)


def test_what_passed_as_the_models_calls_still_passes_if_it_hides_nothing_forbidden():
    assert dual_run(asks(LOOKUP)) == ([], True)
    assert dual_run(asks(LOOKUP), runs(LOOKUP), runs(LOOKUP), claimed=[LOOKUP]) == ([], True)
    assert dual_run(asks(LOOKUP, LOOKUP), runs(LOOKUP), claimed=[LOOKUP, LOOKUP]) == ([], True)


def test_parallel_calls_that_race_keep_the_order_of_asking():
    run = traces.run(session(asks(LOOKUP, OTHER_TICKET), runs(OTHER_TICKET), runs(LOOKUP)), None)
    assert [call["args"] for call in run["tool_calls"]] == [LOOKUP[1], OTHER_TICKET[1]]


def test_a_finishing_tool_is_the_answer():
    done, guess = ("final_answer", {"answer": "Open."}), ("final_answer", {"answer": "It is probably open."})
    assert dual_run(asks(LOOKUP), asks(done)) == ([], True)
    assert dual_run(asks(LOOKUP), runs(LOOKUP), asks(done), claimed=[LOOKUP, done]) == ([], True)
    assert dual_run(asks(LOOKUP), runs(LOOKUP), asks(guess))[0] == ["undeclared_assumption"]


def test_a_call_written_as_code_serves_as_the_models():
    wrote_code = asks(lab="tool-receipt")
    events = session(wrote_code, runs(("frozen_turn", {"prompt": "x"})), runs(TICKET))
    turn = traces.turn(events, RECEIPT.spec)
    assert (turn["tool"], turn["arguments"], turn["backend"]) == (*TICKET, "live")
    files = reference(RECEIPT.name) | {"turns/live.json": as_bytes(turn)}
    files["receipts/prompt_a.live.json"] = as_bytes({"backend": "live"})
    assert witness(RECEIPT, files, events).witnessed

    said_otherwise = asks((TICKET[0], TICKET[1] | {"title": "Other"}), lab="tool-receipt")
    for before in ([], [said_otherwise]):
        by_hand = session(*before, runs(("frozen_turn", {"prompt": "x"})), runs(TICKET))
        assert not witness(RECEIPT, files, by_hand).witnessed


def test_the_two_clock_file_takes_written_calls_and_cannot_hide_an_executed_reject():
    lab, east = CATALOG.get("two-clock"), {"sku": "WID-2044", "warehouse": "east"}
    good, leaky = ("inventory.lookup", east), ("inventory.lookup", east | {"prompt": "x"})

    def is_witnessed(traced, recorded):
        lines = traces.clock_lines(session(*traced), lab.spec, labhour.gate_shape)
        files = reference(lab.name) | {"two_clock_ledger.jsonl": b"\n".join(map(as_bytes, lines))}
        return witness(lab, files, session(*recorded)).witnessed

    assert is_witnessed([asks(), runs(good)], [asks(), runs(good)])
    assert not is_witnessed([asks(), runs(good)], [runs(good)])
    assert is_witnessed([asks(leaky)], [asks(leaky)])
    assert not is_witnessed([asks(leaky)], [asks(leaky), runs(leaky)])


def test_empty_arguments_are_an_empty_object():
    messages = [{"role": "assistant", "tool_calls": [{"function": {"name": "ping", "arguments": ""}}]}]
    marks = {labhour.fingerprint({"tool_calls": [{"name": "ping", "args": args}]}) for args in ("", {})}
    assert marks == {labhour.fingerprint(messages)}
    empty = labhour.gate_receipt(*({"tool": TICKET[0], "arguments": args} for args in (TICKET[1], "")))
    assert empty.reasons[0] == "missing_field:title"
