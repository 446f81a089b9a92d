"""A whole class at work at once, and what the grader made of it."""

import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import pack
from labhour_ops.rehearsal.client import Client
from labhour_ops.rehearsal.programs import hand_in
from labhour_ops.rehearsal.scenario import Outcome, Scenario, scenarios_of
from labhour_ops.rehearsal.student import SimulatedStudent

_AT_ONCE = 30
_PROGRAMS_AT_ONCE = 4


@dataclass
class Part:
    """What one student does in one lab, and what came of it."""

    number: int
    lab: Lab
    scenario: Scenario
    student: str = ""
    submission: str = ""
    got: Outcome | None = None
    trouble: str = ""
    """Why there is no verdict, or the grader's own words on an unexpected one."""

    @property
    def as_expected(self) -> bool:
        return self.got is not None and self.scenario.is_met_by(self.got)

    def judged(self, verdict: Mapping[str, Any]) -> None:
        self.got = Outcome.of(verdict)
        if not self.as_expected:
            messages = [each["message"] for each in verdict.get("findings", ())]
            self.trouble = " ".join([*messages, verdict.get("evidence_note", "")])


def plan(labs: Sequence[Lab], students: int, agents: int | None, has_sandbox: bool) -> list[Part]:
    """In each packet lab, a different third of the class takes turns at the scenarios after the first.

    A world lab starts real programs, so only `agents` students work it, and they take turns at all.
    By default there is one for each.
    """
    parts = []
    for place, lab in enumerate(labs):
        every = [scenario.in_class(lab, has_sandbox) for scenario in scenarios_of(lab)]
        # Where the class cannot run agents, nobody uploads one.
        every = [one for one in every if has_sandbox or not (one.program and one.program.on_server)] or every
        others = every[1:] or every
        for number in range(min(students, agents or len(every)) if lab.spec.is_world else students):
            if lab.spec.is_world:
                scenario = every[number % len(every)]
            else:
                scenario = every[0] if (number + place) % 3 else others[number // 3 % len(others)]
            parts.append(Part(number, lab, scenario))
    return parts


def hold(
    parts: Sequence[Part],
    cast: Mapping[str, Any],
    instructor: Client,
    sign_in: Callable[[str], Client],
    step: Callable[[], None],
) -> None:
    """`cast` is what `begin_rehearsal` gave. `step` is called as each part is done, and as it is graded."""
    stopping, programs = threading.Event(), threading.Semaphore(_PROGRAMS_AT_ONCE)

    def play(part: Part, student: SimulatedStudent, key: str) -> None:
        if part.scenario.program:
            with programs:
                if not stopping.is_set():
                    part.judged(hand_in(part.scenario.program, student, key))
        elif not stopping.is_set():
            part.scenario.work(student)
            packet = {name: data for name, data in student.files.items() if part.lab.spec.packet.wants(name)}
            part.submission = student.client.submit(student.exercise_id, pack(packet))

    def one_student(number: int, slip: Mapping[str, str]) -> None:
        with closing(sign_in(slip["key"])) as client:
            for part in (part for part in parts if part.number == number):
                part.student, exercise_id = slip["id"], cast["exercises"][part.lab.name]
                try:
                    play(part, SimulatedStudent(client, number, part.lab, exercise_id), slip["key"])
                except (Refusal, Unchecked) as cause:
                    part.trouble = f"{cause.message} [{cause.code}]"
                except Exception:
                    part.trouble = f"The scenario stopped:\n{traceback.format_exc(limit=-2)}"
                step()

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            list(pool.map(one_student, range(len(cast["students"])), cast["students"]))
        finally:
            stopping.set()
    for part in parts:
        # A grader that has stopped answering raises Unchecked, and so ends the rehearsal.
        if part.submission:
            part.judged(instructor.wait_for(part.submission))
        step()
