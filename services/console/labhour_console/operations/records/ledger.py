"""The class's data as a whole: ledger, audit, purge, and a rehearsal's coming and going."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field

from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_console.operations.work.labs import usable_lab
from labhour_core.course.rehearsal import PREFIX
from labhour_store.people.students import Student
from labhour_store.records import removal
from labhour_store.records.audit import audit as audit_store
from labhour_store.work.exercises import Exercise


@dataclass(frozen=True)
class AuditMismatch:
    counter: str
    stored: int
    expected: int


@dataclass(frozen=True)
class Audited:
    ok: bool
    events: int
    counters: int
    mismatches: list[AuditMismatch]


@dataclass(frozen=True)
class Removed:
    students: int


@dataclass(frozen=True)
class Purged(Removed):
    exercises: int


@dataclass(frozen=True)
class Actor:
    id: str
    key: str | None


@dataclass(frozen=True)
class Rehearsal:
    students: list[Actor]
    exercises: dict[str, str]
    """By their labs."""


@operation("staff")
def ledger_lines(course: Course, student: str | None, exercise: str | None) -> Iterator[str]:
    """JSON Lines, some hundreds at a time. A mistyped id is refused before the first."""
    if not student:
        course.principal.require("staff of every section")
    events = course.store.ledger.events(
        course.store.students.get(student).id if student else None,
        course.store.exercises.get(exercise).id if exercise else None,
    )
    return iter(lambda: "".join(json.dumps(event.to_json()) + "\n" for event in islice(events, 500)), "")


@operation("instructor")
def audit(course: Course) -> Audited:
    found = audit_store(course.store.db, course.store.ledger)
    mismatches = [AuditMismatch(*one) for one in found.mismatches]
    mismatches += [
        AuditMismatch(f"whole copies of the file {name}", 0, 1) for name in course.store.blobs.lost()
    ]
    return Audited(not mismatches, found.events, found.counters, mismatches)


@operation("instructor")
def purge(course: Course, *, confirm: Literal["purge"]) -> Purged:
    removed = Purged(len(course.store.students.ids()), len(course.store.exercises.all()))
    removal.purge(course.store)
    return removed


@operation("instructor")
def begin_rehearsal(
    course: Course, *, students: Annotated[int, Field(ge=1, le=1000)], labs: list[str]
) -> Rehearsal:
    """Simulated students and an exercise for each lab, in place of any earlier rehearsal."""
    store = course.store
    removal.remove_rehearsal(store.db)
    chosen = [usable_lab(course, name) for name in labs]
    # The board shows the newest exercise, and that should be the first lab's.
    for lab in chosen[::-1]:
        policy = lab.spec.policy.overridden(
            {"live": "off", "graded_on": "scripted", "require_server_run": False}
        )
        store.exercises.save(Exercise(PREFIX + lab.name, lab.name, policy, True, store.db.now()), "open")
    cast = [
        Student(f"{PREFIX}{number:03}", f"Simulated student {number}") for number in range(1, students + 1)
    ]
    return Rehearsal(
        [Actor(student.id, key) for student, key in store.students.enrol(lambda _: cast)],
        {lab.name: PREFIX + lab.name for lab in chosen},
    )


@operation("instructor")
def end_rehearsal(course: Course) -> Removed:
    return Removed(removal.remove_rehearsal(course.store.db))
