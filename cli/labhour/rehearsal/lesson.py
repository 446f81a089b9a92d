"""A whole class at work at once, and what the grader made of it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from labhour.client import Client, Json
from labhour.rehearsal.desk import Desk
from labhour.rehearsal.ways import WAYS, Outcome, Way, way_of
from labhour_core.catalog import Catalog
from labhour_core.errors import Refusal, Unchecked
from labhour_core.packets import pack

_AT_ONCE = 30


@dataclass
class Attempt:
    student: str
    lab: str
    way: Way
    due: Outcome
    submission: str = ""
    got: Outcome | None = None
    trouble: str = ""
    """Why there is no verdict, or the grader's own words on an unexpected one."""

    @property
    def as_expected(self) -> bool:
        return self.got == self.due


def hold(instructor: Client, cast: Json, has_sandbox: bool, step: Callable[[], None]) -> list[Attempt]:
    """`cast` is what `begin_rehearsal` gave. `step` is called as each packet is made, and graded."""
    labs = [Catalog().get(name) for name in WAYS]

    def one_student(number: int, student: Json) -> list[Attempt]:
        with closing(Client(instructor.url, student["key"])) as client:
            attempts = []
            for lab in labs:
                if stopping:
                    break
                way = way_of(number, lab.name)
                due = way.due(lab.spec.sandbox is not None, has_sandbox)
                attempts.append(Attempt(student["id"], lab.name, way, due))
                _work(attempts[-1], Desk(client, number, lab, cast["exercises"][lab.name]))
                step()
            return attempts

    stopping = False
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        attempts = []
        try:
            for done in pool.map(one_student, range(len(cast["students"])), cast["students"]):
                attempts += done
        finally:
            stopping = True
    for attempt in attempts:
        _collect(attempt, instructor)
        step()
    return attempts


def _work(attempt: Attempt, desk: Desk) -> None:
    try:
        attempt.way.work(desk)
        packet = {name: data for name, data in desk.files.items() if desk.lab.spec.packet.wants(name)}
        attempt.submission = desk.client.submit(desk.exercise_id, pack(packet))
    except (Refusal, Unchecked) as cause:
        attempt.trouble = f"{cause.message} [{cause.code}]"
    except (LookupError, TypeError, ValueError) as error:
        attempt.trouble = f"The class did not answer as the built-in lab does: {error!r}."


def _collect(attempt: Attempt, instructor: Client) -> None:
    """A grader that has stopped answering raises Unchecked, and so ends the rehearsal."""
    if not attempt.submission:
        return
    verdict = instructor.wait_for(attempt.submission)
    attempt.got = Outcome(verdict["verdict"], tuple(verdict["reasons"]), verdict["evidence"])
    if not attempt.as_expected:
        attempt.trouble = " ".join(
            [*(each["message"] for each in verdict["findings"]), verdict["evidence_note"]]
        )
