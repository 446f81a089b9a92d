"""Reading, overriding, exporting and redoing grades."""

from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from labhour_console import exports
from labhour_console.gradebook import failures_per_gate, gradebook
from labhour_console.operations import Json, Reason, Remark, Room, operation, work
from labhour_console.operations.exercises import usable_lab

Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


@operation
def grades(room: Room, *, exercise: str = "") -> Json:
    """A kept rehearsal is shown here, and in no export."""
    book = gradebook(room.store, simulated=True, only=exercise)
    return {
        "exercises": book.exercises,
        "students": [
            {
                "id": row.student.id,
                "name": row.student.name,
                "simulated": row.student.simulated,
                "cells": {name: asdict(cell) for name, cell in row.cells.items()},
            }
            for row in book.rows
        ],
        "failures_per_gate": {
            name: dict(failures_per_gate(room.store, room.store.exercises.get(name)))
            for name in book.exercises
        },
    }


@operation
def student_submissions(room: Room, *, exercise: str, student: str) -> list[Json]:
    return work.submissions(room, room.store.students.get(student).id, room.store.exercises.get(exercise))


@operation
def export_grades(room: Room, *, format: str = "csv", exercise: str = "") -> Json:
    return {"format": format, "csv": exports.export_grades(format, gradebook(room.store, only=exercise))}


@operation
def override(room: Room, *, exercise: str, student: str, score: Score | None, reason: Reason) -> Json:
    """For this student alone, not a partner. A score of None removes the override."""
    who = room.store.exercises.get(exercise).id, room.store.students.get(student).id
    room.store.submissions.override(*who, score, reason)
    return {"exercise": exercise, "student": student, "score": score}


@operation
def regrade(room: Room, *, exercise: str, reason: Remark = "") -> Json:
    """Start grading every packet again. A broken lab is refused, since it would turn passes into errors."""
    usable_lab(room, room.store.exercises.get(exercise).lab)
    ids = [one.id for one in room.store.submissions.of(exercise, room.store.students.ids())]
    since = room.store.db.now()
    room.store.submissions.regrade(exercise, ids, reason)
    return {"exercise": exercise, "since": since}


@operation
def regrade_report(room: Room, *, exercise: str, since: int) -> Json:
    """Whose verdict has changed since a regrade began. `changed` is filled once none is pending."""
    everything = room.store.submissions.of(room.store.exercises.get(exercise).id, room.store.students.ids())
    submissions = [one for one in everything if one.submitted_at <= since]
    pending = sum(one.pending for one in submissions)
    changed = []
    for one in () if pending else submissions:
        before = [verdict["verdict"] for at, verdict in room.store.submissions.gradings(one.id) if at < since]
        if before and before[-1] != one.verdict:
            who = {
                "student": one.student,
                "name": room.store.students.get(one.student).name,
                "submission": one.id,
            }
            changed.append(
                who | {"before": before[-1], "after": one.verdict, "reasons": one.summary["reasons"]}
            )
    return {
        "exercise": exercise,
        "regraded": len(submissions) - pending,
        "pending": pending,
        "changed": changed,
    }
