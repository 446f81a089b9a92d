import io
import json
import subprocess
import sys

import pytest

import labhour as package
from tests.gates.kit import reference, write

HEAVY = {"pydantic", "jsonschema", "rich", "regex", "requests", "pathlib", "dataclasses", "shutil"}
SERVER = {"flask", "redis", "rq", "gunicorn", "gevent", "fcntl", "resource"}


def imported_by(folder, *words):
    """Beyond what the reader of text needs."""
    code = "import sys, bs4; before = set(sys.modules); from labhour.main import main; main(sys.argv[1:])\n"
    code += "print(*set(sys.modules) - before, file=open('modules', 'w'))"
    subprocess.run([sys.executable, "-c", code, *words], cwd=folder, check=True, capture_output=True)
    return {name.partition(".")[0] for name in (folder / "modules").read_text().split()}


def test_the_envelope_gate_imports_nothing_heavy(tmp_path):
    write(tmp_path, reference("session-envelope"))
    modules = imported_by(tmp_path, "gate", "envelope", "pass_envelope.json", "lab-hour-03")
    assert "labhour_core" in modules
    assert not modules & (HEAVY | SERVER)


def test_check_imports_no_server_code(tmp_path):
    write(tmp_path, reference("dual-run"))
    modules = imported_by(tmp_path, "check", "dual-run", ".")
    assert "jsonschema" in modules
    assert not modules & (SERVER - {"fcntl"})


@pytest.mark.parametrize(
    ("given", "status", "errors"),
    [
        ('{"sku": "WID-2044", "warehouse": "east"}', 0, []),
        ('{"sku": "WID-2044", "warehouse": "north"}', 2, ["warehouse_enum"]),
        ("", 3, ["invalid_json"]),
    ],
)
def test_shape_reads_stdin_and_fails_with_2(labhour, monkeypatch, given, status, errors):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given.encode("utf-16"))))
    ran = labhour("gate", "shape")
    assert (ran.status, ran.json) == (status, {"ok": status == 0, "errors": errors})


@pytest.mark.parametrize(
    "words", ["shape x", "ledger x", "envelope x id", "receipt x y", "stable x", "plate x"]
)
def test_a_missing_file_cannot_be_checked(labhour, words):
    ran = labhour("gate", *words.split(), "--json")
    assert (ran.status, ran.json["verdict"], ran.json["reasons"][0], ran.err) == (
        3,
        "error",
        "file_missing",
        "",
    )


def test_a_students_text_can_neither_steer_the_terminal_nor_forge_a_line(labhour):
    run = {"tool_calls": [{"name": "\x1b[2J\nstable", "args": {}}]}
    ran = labhour("gate", "stable", ".", files=reference("dual-run") | {"traces/run_b.json": run})
    assert "\x1b" not in ran.out + ran.err
    assert ran.status == 1 and "stable" not in ran.out.splitlines()


def test_the_functions_give_the_verdicts_of_the_commands(labhour):
    files = reference("two-clock") | reference("dual-run") | reference("tryout-plate")
    for verdict, words in [
        (lambda: package.gate_ledger("two_clock_ledger.jsonl"), "gate ledger two_clock_ledger.jsonl"),
        (lambda: package.gate_stable("."), "gate stable ."),
        (lambda: package.gate_plate(), "gate plate"),
        (lambda: package.gate_plate("none"), "gate plate none"),
        (lambda: package.check("tool-receipt", "."), "check tool-receipt ."),
    ]:
        assert labhour(*words.split(), "--json", files=files).json == verdict().to_json()
    assert (
        package.gate_shape({"sku": {1}}).reasons
        == package.gate_shape(float("nan")).reasons
        == ["invalid_json"]
    )


TRACE = """# Invented.
t=1 student=ada exercise=e turn=1 state=start
t=2 student=Bo exercise=e turn=1 state=waiting
t=3 student=ada exercise=e turn=1 state=end
t=3 student=ada exercise=e turn=2 state=start
t=4 student=Bo exercise=e turn=1 state=start
t=4 student=ada exercise=e turn=2 state=retry
t=5 student=Bo exercise=e turn=2 state=start
t=6 student=Bo exercise=e turn=1 state=end
t=6 student=ada exercise=e turn=2 state=end
"""


def test_overlap_draws_each_student_and_names_overlapping_starts(labhour):
    lines = labhour("overlap", "t", files={"t": TRACE}).out.splitlines()
    assert lines[1:3] == ["Bo   | ..#2#|", "ada  |###r# |"]
    assert lines[-1] == "Overlapping starts: Bo (first at t=5)"


def test_overlap_reads_the_ledger(labhour):
    def event(student, second, kind="call", **fields):
        return json.dumps(
            {"kind": kind, "student": student, "at": f"2031-01-01T10:00:0{second}.000Z", **fields}
        )

    events = [
        event("calm", 0, "session"),
        event("calm", 2, t_generate_ms=2000, t_queue_ms=0),
        event("calm", 5, t_generate_ms=1000, t_queue_ms=2000),
        event("double", 3, t_generate_ms=2000),
        event("double", 4, t_generate_ms=2000),
        event("stopped", 4, "refusal", codes=["in_flight_exceeded"]),
    ]
    drawn = labhour("overlap", "l", "--json", files={"l": "\n".join(events)}).json
    assert drawn["overlapping"] == ["double", "stopped"]
    assert [row["timeline"] for row in drawn["students"]] == ["##..# ", " #2#  ", "    x "]


@pytest.mark.parametrize(
    "text", ["t=1 student=a state=paused", "t=nan student=a state=end", '{"kind": "call"}', "{}\n[]"]
)
def test_overlap_names_what_it_cannot_read(labhour, text):
    ran = labhour("overlap", "t", "--json", files={"t": text})
    assert (ran.status, ran.json["reasons"]) == (3, ["malformed_trace"])
