import pytest

from labhour import gate_envelope
from labhour_core.course.policy import Policy
from tests.gates.kit import GONE, changed, graded, reference

GOOD = {
    "exercise_id": "lab-hour-03",
    "max_turns": 12,
    "local_token_budget": 4000,
    "timeout_seconds": 30,
    "max_in_flight": 1,
}
NOTE = {
    "exercise_id": "lab-hour-03",
    "class_band": "1 to 12 turns",
    "refuse_codes_seen": "missing:max_turns, exercise_id_mismatch",
    "stub_gate": "pass",
    "live_step": "one_volunteer",
    "change_next_week": "Ask for less: 4 turns.",
}
NO_CONTROLS = {path: GONE for path in reference("session-envelope") if path.startswith("refused/")}


def note(**changes):
    return "".join(f"{key}: {value}\n" for key, value in changed(NOTE, **changes).items())


@pytest.mark.parametrize(
    ("envelope", "reasons"),
    [
        (GOOD, []),
        ([GOOD], ["not_an_object"]),
        (changed(GOOD, max_turns=8.0), ["max_turns_outside_class_band"]),
        (changed(GOOD, max_turns=True), ["max_turns_outside_class_band"]),
        (
            changed(GOOD, max_in_flight=GONE, exercise_id="x"),
            ["missing:max_in_flight", "exercise_id_mismatch", "max_in_flight_must_be_one"],
        ),
    ],
)
def test_an_envelope_gives_its_codes_in_order(envelope, reasons):
    assert gate_envelope(envelope, "lab-hour-03").reasons == reasons


def test_the_short_form_is_the_decision_and_the_codes_alone(labhour):
    assert labhour("gate", "envelope", "e", "lab-hour-03", files={"e": GOOD}) == (0, "ACCEPT\n", "")
    ran = labhour("gate", "envelope", "e", "next", files={"e": changed(GOOD, max_in_flight=2)})
    assert ran[:2] == (1, "REFUSE\nexercise_id_mismatch\nmax_in_flight_must_be_one\n")
    assert ran.err.index("today's id") < ran.err.index("other notebooks")


def test_todays_bands_come_from_exercise_json(labhour):
    policy = Policy().overridden({"bands": {"max_in_flight": [1, 2]}}).model_dump(mode="json")
    files = {
        "work/exercise.json": {"exercise_id": "w5", "lab": "session-envelope", "policy": policy},
        "work/refused/e.json": changed(GOOD, exercise_id="w5", max_turns=30, max_in_flight=3),
    }
    ran = labhour("gate", "envelope", "work/refused/e.json", "w5", files=files)
    assert ran.out == "REFUSE\nmax_in_flight_outside_class_band\n"


@pytest.mark.parametrize("exercise", [[], {"exercise_id": "x", "policy": {"bands": {"max_turns": [1, "9"]}}}])
def test_a_damaged_exercise_json_is_named(labhour, exercise):
    files = {"exercise.json": exercise, "e": GOOD}
    for words in (["gate", "envelope", "e", "x"], ["check", "session-envelope", "."]):
        ran = labhour(*words, "--json", files=files)
        assert (ran.status, ran.json["reasons"]) == (3, ["invalid_exercise_file"])


def test_check_takes_todays_id_from_exercise_json_or_a_flag(labhour):
    packet = reference("session-envelope") | {
        "pass_envelope.json": changed(GOOD, exercise_id="w5"),
        "note.txt": note(exercise_id="w5"),
    }
    ran = labhour("check", "session-envelope", ".", "--json", files=packet)
    assert ran.json["reasons"] == ["exercise_id_mismatch", "note_line_wrong:exercise_id"]
    assert labhour("check", "session-envelope", ".", "--exercise", "w5").status == 0
    today = {"exercise_id": "w5", "lab": "session-envelope", "policy": {"bands": {"max_turns": [1, 11]}}}
    ran = labhour("check", "session-envelope", ".", "--json", files={"exercise.json": today})
    assert ran.json["reasons"] == ["max_turns_outside_class_band"]


@pytest.mark.parametrize(
    ("text", "reasons"),
    [
        ("Our note\n\n" + note(live_step="`Skipped`", refuse_codes_seen="turns_exhausted,"), []),
        (note(class_band=""), ["note_line_missing:class_band"]),
        (note(stub_gate="fail"), ["note_line_wrong:stub_gate"]),
        (note(refuse_codes_seen="exercise_id_mismatch, too_big"), ["note_line_wrong:refuse_codes_seen"]),
        (note(refuse_codes_seen=","), ["note_line_wrong:refuse_codes_seen"]),
        (note() + "live_step: skipped\n", ["note_line_wrong:live_step"]),
    ],
)
def test_the_note_needs_its_six_lines(text, reasons):
    assert graded("session-envelope", {"note.txt": text}).reasons == reasons


LONG, STALE = changed(GOOD, max_turns=13), changed(GOOD, exercise_id="old")


@pytest.mark.parametrize(
    ("controls", "reasons"),
    [
        ([LONG, STALE], []),
        ([LONG, LONG, STALE], []),
        ([LONG, changed(GOOD, max_turns=GONE)], []),
        ([LONG], ["negative_control_missing"]),
        ([LONG, changed(GOOD, max_turns=0)], ["negative_controls_alike"]),
        ([{}, {}], ["negative_controls_alike"]),
        ([LONG, STALE, GOOD], ["negative_control_passed:refused/2.json"]),
        ([LONG, "{oops"], ["invalid_json"]),
    ],
)
def test_controls_must_be_readable_and_fail_in_different_ways(controls, reasons):
    files = {f"refused/{index}.json": control for index, control in enumerate(controls)}
    verdict = graded("session-envelope", NO_CONTROLS | files)
    assert (verdict.verdict, verdict.reasons) == ("fail" if reasons else "pass", reasons)
