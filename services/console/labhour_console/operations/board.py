"""The room as the instructor watches it. Each view costs about the same for a class of any size."""

from collections import Counter
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from labhour_console.operations import Json, Room, operation
from labhour_console.operations.exercises import describe
from labhour_shared.errors import Refusal
from labhour_shared.store.exercises import Exercise
from labhour_shared.store.keys import SIMULATED

PAGE = 60


def current_exercise(room: Room, exercise: str = "") -> Exercise | None:
    """The one named, or else the newest: an open one before a closed one, a real one before a rehearsal's."""
    if exercise:
        return room.store.exercises.get(exercise)
    newest_first = room.store.exercises.all()[::-1]
    return max(newest_first, key=lambda one: (one.open, not one.simulated), default=None)


@operation
def board(room: Room, *, exercise: str = "") -> Json:
    """For the projector: it names no one."""
    found = current_exercise(room, exercise)
    seen = room.store.room.board(found.id if found else "")
    switches = room.store.room.switches()
    return {
        **seen._asdict(),
        "exercise": found and describe(room, found) | _lesson(room, found),
        "elapsed_ms": found and seen.now - found.started_at,
        "slots": room.settings.upstream_slots,
        "paused": switches.paused,
        "fixture_only": switches.fixture_only,
    }


@operation
def watch(room: Room, *, exercise: str = "", page: Annotated[int, Field(ge=1)] = 1) -> Json:
    """The board, and one page of students: first the stuck, then the absent, then those with a call."""
    store, found = room.store, current_exercise(room, exercise)
    exercise_id, simulated = (found.id, found.simulated) if found else ("", False)
    connected, stuck, calls = store.students.connected(), store.room.stuck(exercise_id), store.room.calls()
    ids = [one for one in store.students.ids() if one.startswith(SIMULATED) == simulated]
    ids.sort(key=lambda one: (one not in stuck, one in connected, one not in calls))
    shown = ids[(page - 1) * PAGE : page * PAGE]
    accounts, passed = store.accounts.some(exercise_id, shown), store.room.passed(exercise_id)
    rows = [
        {
            "id": student.id,
            "name": student.name,
            "connected": student.id in connected,
            "stuck_on": stuck.get(student.id, []),
            "in_flight": (own := calls.get(student.id, Counter()))["running"],
            "waiting": own["queued"] + own["behind"],
            "passed": student.id in passed,
            "volunteer": bool(accounts[student.id].volunteer),
            "extension_minutes": accounts[student.id].extension_minutes,
            "turns_left": found and accounts[student.id].turns_left(found.policy),
            "tokens_left": found and accounts[student.id].tokens_left(found.policy),
        }
        for student in store.students.some(shown)
    ]
    counts = {
        "absent": sum(one not in connected for one in ids),
        "stuck": sum(one in stuck for one in ids),
        "page": page,
        "pages": max(-(-len(ids) // PAGE), 1),
    }
    return board(room, exercise=exercise_id) | counts | {"students": rows}


@operation
def timeline(room: Room, *, student: str, exercise: str = "") -> Json:
    """One student's sessions, newest first, each with its calls, tool calls and refusals."""
    found = room.store.students.get(student)
    sessions: dict[str, Json] = {}
    outside = []
    for event in room.store.ledger.events(student, exercise or None):
        if event["kind"] == "session":
            sessions[event["session"]] = {**event, "events": []}
        elif "session" in event:
            sessions[event["session"]]["events"].append(event)
        else:
            outside.append(event)
    return {
        "id": found.id,
        "name": found.name,
        "sessions": list(sessions.values())[::-1],
        "other_events": outside,
    }


def _lesson(room: Room, exercise: Exercise) -> Json:
    with suppress(Refusal):
        spec = room.catalog.get(exercise.lab).spec
        return {"title": spec.title, "timetable": [block.model_dump() for block in spec.timetable]}
    return {"title": exercise.lab, "timetable": []}
