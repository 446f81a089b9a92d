from contextlib import suppress
from functools import partial

from labhour import Refusal, Scenario


def write(student, second_control=None, **submitted):
    controls = {"turns": {"max_turns": 40}, "other": second_control or {"max_in_flight": 3}}
    for name, limits in controls.items():
        student.save(f"refused/{name}.json", student.envelope | limits)
        with suppress(Refusal), student.agent(**limits):
            pass
    student.envelope["max_turns"] = 1 + student.number % 8
    with student.agent() as agent, suppress(Refusal):  # The smallest envelope is spent halfway.
        agent.work()
    student.save("pass_envelope.json", student.envelope | submitted)
    student.copy_answers("note.txt")


SCENARIOS = [
    Scenario("is careful", write),
    Scenario(
        "keeps last week's id",
        partial(write, exercise_id="last-week"),
        ["exercise_id_mismatch"],
        witnessed=False,
    ),
    Scenario(
        "has a control that breaks no rule",
        partial(write, second_control={"max_turns": 12}),
        ["negative_control_passed:refused/other.json"],
    ),
    Scenario.offline(),
    Scenario(
        "quotes a number", partial(write, max_turns="8"), ["max_turns_outside_class_band"], witnessed=False
    ),
]
