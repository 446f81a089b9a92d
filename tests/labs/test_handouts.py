"""Each handout's commands, typed as they stand, with the work that its prose asks for in between."""

from contextlib import nullcontext

import pytest

from tests.gates.kit import CATALOG, LABS, reference
from tests.laptop import commands_in

BAND_CHECK = """for key, (least, most) in bands.items():
        if type(envelope.get(key)) is not int or not least <= envelope[key] <= most:
            codes.append("max_in_flight_must_be_one" if most == 1 else f"{key}_outside_class_band")
    # Done:"""
CLEANING = """arguments = {key.lower(): value for key, value in arguments.items() if key.lower() in CONTRACT}
    # Done:"""
STRONGER = """
    def test_an_inverted_range_raises(self):
        self.assertRaises(ValueError, clamp_span, 5, 2, 10)


if __name__"""


class Reader:
    """Takes the handout's commands in order, so that none can be skipped."""

    def __init__(self, student, exercise):
        self.student, self.exercise = student, exercise
        self.left = commands_in(student.read("handout.md"))

    def next(self, count=1, expect=0):
        """Type this many, and return what the last one gave."""
        for _ in range(count):
            ran = self.type(self.left.pop(0), expect)
        return ran

    def type(self, line, expect=0):
        if self.exercise:
            return self.student(line.replace("lab-hour-03", self.exercise), expect=expect)
        return self.student(line.rpartition(" -- ")[2], expect=expect)


def two_clock(reader, student):
    assert reader.next().json == {"ok": True, "errors": []}
    assert reader.next(4).out.splitlines()[-1] == "PASS"
    rows = {line.partition(": ")[2] for line in reader.next(5).out.splitlines()}
    assert rows >= student.load("matrix.json").keys()

    timed_out = reader.type("labhour run -- python recorder.py --fault slow --timeout 0.2").json
    assert (timed_out["status"], timed_out["pass"], timed_out["t_execute_ms"] > 0) == (None, False, True)
    student.write({"matrix.json": reference("two-clock")["matrix.json"]})


def session_envelope(reader, student):
    assert "Overlapping starts: s2" in reader.next().out
    exercise = reader.exercise or "lab-hour-03"
    limits = {"max_turns": 8, "local_token_budget": 2000, "timeout_seconds": 20, "max_in_flight": 1}
    good = {"exercise_id": exercise, **limits}
    broken = {"turns.json": good | {"max_turns": 40}, "in_flight.json": good | {"max_in_flight": 2}}
    student.write({"pass_envelope.json": good} | {f"refused/{name}": broken[name] for name in broken})
    assert reader.next().out == "ACCEPT\n"
    refused = reader.next(expect=1).out
    assert refused == "REFUSE\nmax_turns_outside_class_band\n"
    assert reader.next(expect=1).out == "REFUSE\nmax_in_flight_must_be_one\n"

    assert reader.type(reader.left[0]).out == "ACCEPT\n"
    student.edit("checker.py", "# Your turn:", BAND_CHECK)
    assert reader.next(expect=1).out == refused
    assert "Ran 3 tests" in reader.next().err
    student.write({"stale.json": good | {"exercise_id": "last-week"}})
    assert reader.next(expect=1).out == "REFUSE\nexercise_id_mismatch\n"
    assert reader.next(expect=1).out == refused
    assert "turn 1 of 8: the fixture backend answered" in reader.next().out
    nine_turns = reader.next(expect=1 if reader.exercise else 0)
    assert "turn 8 of 8" in nine_turns.out
    assert ("turns_exhausted" in nine_turns.err) == bool(reader.exercise)
    note = reference("session-envelope")["note.txt"].decode()
    student.write({"note.txt": note.replace("lab-hour-03", exercise)})


def tool_receipt(reader, student):
    reader.next(3)
    unfinished = reader.type(reader.left[0]).out
    student.edit("canonicalize.py", "# Your turn:", CLEANING)
    assert reader.next().out == reader.next().out != unfinished
    assert reader.next().out == "match\n"
    reader.next()
    drift = reader.next(expect=1)
    assert (
        drift.out.startswith("drift\npriority_enum")
        and "contract miss" not in (drift.out + drift.err).lower()
    )
    student.write({"turns/miss.json": student.load("turns/miss.json") | {"class": "Contract miss"}})


def dual_run(reader, student):
    reader.next(2)
    assert "schema_extra_key:include_comments" in reader.next(expect=1).out
    reader.next()
    assert reader.next(expect=1).out == "undeclared_assumption\n"
    student.write({"fixtures/assumptions.allowed.txt": "page_size\n"})
    assert student("labhour gate stable .").out == "stable\n"
    assert len({line.split()[0] for line in reader.next(2).out.splitlines()}) == 1
    assert student.read("traces/run_a.json") != student.read("traces/run_b.json")
    assert reader.next().out == "stable\n"
    reader.next()
    if not reader.exercise:
        student.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        assert "4 passed" in student("python -m pytest -q test_dual_run.py").out
        student.write({"pytest.log": "1 failed".encode("utf-16")})


def tryout_plate(reader, student):
    assert "FAILED (failures=1)" in reader.next(expect=1).err
    assert reader.next(2).json == {"verdict": "pass", "reasons": [], "changed_lines": 4}
    reader.next(3)
    first_codes = [reader.next(expect=1).json["reasons"][0] for _ in range(3)]
    assert first_codes == ["off_plate:test_clamp.py", "secret_shaped_text", "empty_patch"]
    reader.next()
    student.edit("spare/report.json", '  "stop_reason": "tests_green",\n', "")
    assert reader.next(expect=1).json["reasons"] == ["missing_stop_reason"]
    (student.folder / "spare/report.json").unlink()
    assert reader.next(expect=3).json["reasons"] == ["file_missing"]
    good = student.read("run/diff.patch")
    student("python agent.py --by-hand clamp_span.py")
    assert (student.read("run/diff.patch"), student.read("by-hand/diff.patch")) == (good, "")
    assert reader.next(2).json["verdict"] == "pass"

    student.write({"my_tests.py": student.read("test_clamp.py").replace("\n\nif __name__", STRONGER)})
    reader.type("labhour run -- python agent.py --model fixture:plausible --tests my_tests.py --out mine")
    assert student("labhour gate plate mine", expect=1).json["reasons"] == ["tests_failed"]
    adapt = reader.left[:2]
    assert reader.next(2).json["verdict"] == "pass"
    student.edit("adapter.py", '"tests pass" in export["summary"]', 'export["steps"][-1].get("exit") == 0')
    student.edit("adapter.py", "0 if green else 1", "0 if green else None")
    student.edit(
        "adapter.py", '["clamp_span.py"]', '[step["file"] for step in export["steps"] if "file" in step]'
    )
    reader.type(adapt[0])
    assert reader.type(adapt[1], expect=1).json["reasons"] == ["tests_not_executed", "off_plate:notes.md"]


WORK = {
    "two-clock": two_clock,
    "session-envelope": session_envelope,
    "tool-receipt": tool_receipt,
    "dual-run": dual_run,
    "tryout-plate": tryout_plate,
}


def follow(lab, student, exercise):
    reader = Reader(student, exercise)
    with nullcontext() if exercise else student.second_terminal(lab):
        WORK[lab](reader, student)
    assert reader.left == [f"labhour check {lab} ."]
    assert reader.next().out.startswith("PASS")


@pytest.mark.parametrize("lab", LABS)
def test_a_handout_followed_in_class_passes_as_witnessed(course, lab):
    student, exercise = course.at_work(lab, "require_witness=true")
    follow(lab, student, exercise)
    verdict = student.submit(exercise)
    assert (verdict["verdict"], verdict["evidence"], verdict["failed_gates"]) == ("pass", "witnessed", [])
    checked = student("labhour check --json", lab, ".").json
    assert checked.pop("checks") == verdict["checks"][:-1]  # The server adds the witness, or the sandbox.
    assert checked.items() <= verdict.items()


@pytest.mark.parametrize("lab", LABS)
def test_a_handout_followed_offline_passes_back_in_class(course, laptop, lab):
    student = laptop()
    student.start(lab)
    follow(lab, student, None)

    course.enrol(student)
    exercise = course.open(lab)
    if lab == "session-envelope":
        for name in ("pass_envelope.json", "refused/turns.json", "refused/in_flight.json", "note.txt"):
            student.edit(name, "lab-hour-03", exercise)
    verdict = student.submit(exercise)
    evidence = "witnessed" if lab == "tryout-plate" else "self_reported"
    assert (verdict["verdict"], verdict["evidence"]) == ("pass", evidence)


@pytest.mark.parametrize("lab", LABS)
def test_a_handout_agrees_with_its_lab(lab):
    spec, handout = CATALOG.get(lab).spec, CATALOG.get(lab).files()["handout.md"].decode()
    assert f"`{spec.prompt}`" in handout
    assert [tool.name for tool in spec.tools if f"`{tool.route or tool.name}`" not in handout] == []
    assert "\n".join(f"| {block.minutes} | {block.title} |" for block in spec.timetable) in handout
    for heading in ("Exercises", "Decision table", "Limits", "Who should skip it"):
        assert f"\n## {heading}\n" in handout
