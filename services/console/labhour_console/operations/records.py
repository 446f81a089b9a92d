"""The class's data as a whole: ledger, audit, purge, and a rehearsal's coming and going."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field

from labhour_console.operations import Json, Room, operation
from labhour_console.operations.exercises import usable_lab
from labhour_store import removal
from labhour_store.audit import audit as audit_store
from labhour_store.exercises import Exercise
from labhour_store.keys import SIMULATED
from labhour_store.students import Student


def ledger_lines(room: Room, student: str | None, exercise: str | None) -> Iterator[str]:
    """JSON Lines, some hundreds at a time. A mistyped id is refused before the first."""
    events = room.store.ledger.events(
        room.store.students.get(student).id if student else None,
        room.store.exercises.get(exercise).id if exercise else None,
    )
    return iter(lambda: "".join(json.dumps(event.to_json()) + "\n" for event in islice(events, 500)), "")


@operation
def audit(room: Room) -> Json:
    found = audit_store(room.store.db, room.store.ledger)
    mismatches = [mismatch._asdict() for mismatch in found.mismatches]
    return {
        "ok": not mismatches,
        "events": found.events,
        "counters": found.counters,
        "mismatches": mismatches,
    }


@operation
def purge(room: Room, *, confirm: Literal["purge"]) -> Json:
    removed = {"students": len(room.store.students.ids()), "exercises": len(room.store.exercises.all())}
    removal.purge(room.store.db)
    return removed


@operation
def begin_rehearsal(room: Room, *, students: Annotated[int, Field(ge=1, le=1000)], labs: list[str]) -> Json:
    """Simulated students and an exercise for each lab, in place of any earlier rehearsal."""
    removal.remove_rehearsal(room.store.db)
    chosen = [usable_lab(room, name) for name in labs]
    # The board shows the newest exercise, and that should be the first lab's.
    for lab in chosen[::-1]:
        policy = lab.spec.policy.overridden({"live": "off"})
        room.store.exercises.save(
            Exercise(SIMULATED + lab.name, lab.name, policy, True, room.store.db.now()), "open"
        )
    cast = [
        Student(f"{SIMULATED}{number:03}", f"Simulated student {number}") for number in range(1, students + 1)
    ]
    return {
        "students": [
            {"id": student.id, "key": key} for student, key in room.store.students.enrol(lambda _: cast)
        ],
        "exercises": {lab.name: SIMULATED + lab.name for lab in chosen},
    }


@operation
def end_rehearsal(room: Room) -> Json:
    return {"students": removal.remove_rehearsal(room.store.db)}
