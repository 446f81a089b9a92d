"""What the ledger confirms, with real sessions in a running class."""

from contextlib import closing

import pytest

from labhour import Client
from labhour_core.results.events import read_event
from labhour_grader.formats.turns import prompt_hash
from labhour_grader.witness import witness
from tests.gates.kit import CATALOG, as_bytes, reference

LEDGER = "two_clock_ledger.jsonl"


def record(student):
    for text in ("widget", "inject-prompt", "gasket"):
        student.session(f"python recorder.py {text}")
    student.write({"matrix.json": reference("two-clock")["matrix.json"]})


def outcome(student, exercise):
    verdict = student.submit(exercise)
    return verdict["verdict"], verdict["evidence"]


def unrecorded(student, exercise):
    verdict = student.submit(exercise)
    assert verdict["evidence"] == "self_reported"
    return verdict["evidence_note"]


def test_the_first_claim_without_a_record_is_named(course):
    student, exercise = course.at_work("two-clock")
    record(student)
    honest = student.read(LEDGER)
    assert outcome(student, exercise) == ("pass", "witnessed")

    student.write({LEDGER: honest.replace("UNK-0000", "UNK-0001")})
    assert unrecorded(student, exercise).startswith(f"{LEDGER}:3: the ledger has no record of a model call")
    student.write({LEDGER: honest.replace('"status": 200', '"status": 404')})
    assert unrecorded(student, exercise).endswith("and status 404.")
    student.write({LEDGER: honest * 2})
    assert unrecorded(student, exercise).startswith(f"{LEDGER}:4:")
    student.write({LEDGER: ""})
    assert "makes no claim" in unrecorded(student, exercise)


def test_only_this_students_or_a_teammates_events_in_this_exercise_count(course):
    student, exercise = course.at_work("two-clock")
    record(student)
    assert outcome(student, course.open("two-clock")) == ("pass", "self_reported")

    other = course.student()
    other.write(student.files())
    assert outcome(other, exercise) == ("pass", "self_reported")
    course.instructor("labhour exercise pair", exercise, student.id, other.id)
    assert outcome(other, exercise) == ("pass", "witnessed")


def test_a_required_witness_fails_an_unrecorded_packet_even_after_a_later_run(course):
    student, exercise = course.at_work("two-clock", "require_witness=true")
    student.write(reference("two-clock"))
    verdict = student.submit(exercise)
    assert (verdict["reasons"], verdict["failed_gates"]) == (["not_witnessed"], ["witness"])
    assert f"{LEDGER}:1" in verdict["findings"][0]["message"]

    student("labhour run -- python recorder.py --out later")
    student("labhour run -- python recorder.py --out later", "inject-prompt and restock")
    student("labhour run -- python recorder.py --out later gasket")
    assert course.instructor("labhour regrade --json", exercise).json["changed"] == []
    assert outcome(student, exercise) == ("pass", "witnessed")


def test_an_envelope_needs_a_session_and_its_negative_controls_need_nothing(course):
    student, exercise = course.at_work("session-envelope")
    files = reference("session-envelope")
    student.write({name: data.replace(b"lab-hour-03", exercise.encode()) for name, data in files.items()})
    student.write({"envelope.json": student.load("pass_envelope.json") | {"max_turns": 3}})
    student.session("python -c pass")
    assert "a session under this envelope" in unrecorded(student, exercise)
    student("labhour run --envelope pass_envelope.json -- python -c pass")
    assert outcome(student, exercise) == ("pass", "witnessed")


def test_one_run_cannot_witness_both_halves(course):
    student, exercise = course.at_work("dual-run")
    student.session("python agent_runner.py --out traces/run_a.json")
    student.write({"traces/run_b.json": student.read("traces/run_a.json")})
    student.write({"traces/broken.json": reference("dual-run")["traces/broken.json"]})
    assert unrecorded(student, exercise).startswith("traces/run_b.json:")
    student.session("python agent_runner.py --out traces/run_b.json")
    assert outcome(student, exercise) == ("pass", "witnessed")


def test_the_scripted_model_cannot_witness_a_receipt_that_says_live(course):
    student, exercise = course.at_work("tool-receipt")
    student.session("python capture.py fixture")
    student.session("python capture.py live")
    student.write({"turns/miss.json": reference("tool-receipt")["turns/miss.json"]})
    student("labhour gate receipt turns/fixture.json turns/live.json --out receipts")
    assert outcome(student, exercise) == ("pass", "witnessed")
    student.edit("receipts/prompt_a.live.json", '"backend":"fixture"', '"backend":"live"')
    assert '"live" backend' in unrecorded(student, exercise)


@pytest.mark.parametrize(
    ("recorded", "witnessed"),
    [
        ({}, True),
        ({"backend": "fixture"}, False),
        ({"prompt_sha256": prompt_hash("A better prompt.")}, False),
    ],
)
def test_a_live_turn_needs_its_backend_and_its_prompt(recorded, witnessed):
    lab = CATALOG.get("tool-receipt")
    args = {"title": "Stale runbook", "priority": "high", "project_id": "ops-214"}
    files = reference(lab.name) | {"turns/live.json": as_bytes({"tool": "create_ticket", "arguments": args})}
    files["receipts/prompt_a.live.json"] = as_bytes({"backend": "live"})
    fetched = {"kind": "tool", "session": "a", "name": "frozen_turn", "args": {"prompt": "x"}, "status": 200}
    call = {"kind": "call", "session": "a", "backend": "live", "prompt_sha256": prompt_hash(lab.spec.prompt)}
    call["tool_calls"] = [{"name": "create_ticket", "args": args}]
    events = [read_event(fields | {"at": "2026-01-05T10:00:00Z"}) for fields in (fetched, call | recorded)]
    assert witness(lab, files, events).witnessed is witnessed


def test_a_patch_is_witnessed_only_by_the_sandboxs_run(course, own_course):
    student, exercise = course.at_work("tryout-plate", "require_witness=true")
    student.write(reference("tryout-plate"))
    assert outcome(student, exercise) == ("pass", "witnessed")

    student, exercise = own_course.at_work("tryout-plate", "require_witness=true")
    student.write(reference("tryout-plate"))
    verdict = student("labhour submit --json", exercise, ".", expect=3).json
    assert (verdict["reasons"], verdict["evidence"]) == (["sandbox_unavailable"], "self_reported")
    assert verdict["failed_gates"] == []


def test_a_finding_stands_in_a_regrade_after_the_partner_who_made_the_run_is_erased(course):
    student, exercise = course.at_work("two-clock", "require_witness=true")
    record(student)
    partner = course.student()
    partner.write(student.files())
    course.instructor("labhour exercise pair", exercise, student.id, partner.id)
    assert outcome(partner, exercise) == ("pass", "witnessed")
    with closing(Client(course.stack.url, course.stack.key)) as staff:
        staff.operate("erase_student", student=student.id, confirm="erase")
    report = course.instructor("labhour regrade --json", exercise).json
    assert (report["regraded"], report["changed"]) == (1, [])
