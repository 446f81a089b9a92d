"""The room as the instructor watches it. The live views read counters, never the ledger."""

from collections import Counter
from dataclasses import asdict
from itertools import chain
from typing import Annotated, NamedTuple

from pydantic import Field

from labhour_console.gradebook import column
from labhour_console.operations import Json, Room, operation
from labhour_console.operations.exercises import describe, lesson
from labhour_store.exercises import Exercise
from labhour_store.keys import SIMULATED

PAGE = 60


class _Now(NamedTuple):
    connected: set[str]
    stuck: dict[str, list[str]]
    calls: dict[str, Counter[str]]
    passed: set[str]


def _now(room: Room, exercise: str) -> _Now:
    store = room.store
    return _Now(
        store.students.connected(),
        store.room.stuck(exercise),
        store.room.calls(),
        store.room.passed(exercise),
    )


def current_exercise(room: Room, exercise: str = "", *, rehearsal: bool = False) -> Exercise | None:
    """The one named, or else the newest: open before closed, and real before simulated unless `rehearsal`."""
    if exercise:
        return room.store.exercises.get(exercise)
    newest_first = room.store.exercises.all()[::-1]
    return max(newest_first, key=lambda one: (one.open, one.simulated == rehearsal), default=None)


@operation
def board(room: Room, *, exercise: str = "") -> Json:
    """For the projector: it names no one."""
    found = current_exercise(room, exercise)
    seen = room.store.room.board(found.id if found else "")
    switches = room.store.room.switches()
    return {
        **seen._asdict(),
        **_heads_beside_a_rehearsal(room, found),
        "exercise": found and describe(room, found) | lesson(room, found),
        "elapsed_ms": found and seen.now - found.started_at,
        "slots": room.settings.upstream_slots,
        "paused": switches.paused,
        "fixture_only": switches.fixture_only,
    }


def _heads_beside_a_rehearsal(room: Room, shown: Exercise | None) -> dict[str, int]:
    """The store counts real and simulated students together, and an exercise has only one kind."""
    if not (shown and any(one.simulated for one in room.store.exercises.all())):
        return {}
    ids = {one for one in room.store.students.ids() if one.startswith(SIMULATED) == shown.simulated}
    return {"enrolled": len(ids), "connected": len(ids & room.store.students.connected())}


@operation
def watch(room: Room, *, exercise: str = "", page: Annotated[int, Field(ge=1)] = 1) -> Json:
    """The board, and one page of students: first the stuck, then the absent, then those with a call."""
    store, found = room.store, current_exercise(room, exercise)
    exercise_id, simulated = (found.id, found.simulated) if found else ("", False)
    connected, stuck, calls, _ = now = _now(room, exercise_id)
    ids = [one for one in store.students.ids() if one.startswith(SIMULATED) == simulated]
    first = {
        "stuck": [one for one in ids if one in stuck],
        "absent": [one for one in ids if one not in connected],
        "calling": [one for one in ids if one in calls],
    }
    shown = list(dict.fromkeys(chain(*first.values(), ids)))[(page - 1) * PAGE : page * PAGE]
    counts = {
        "absent": len(first["absent"]),
        "stuck": len(first["stuck"]),
        "page": page,
        "pages": max(-(-len(ids) // PAGE), 1),
    }
    return board(room, exercise=exercise_id) | counts | {"students": _rows(room, found, shown, now)}


@operation
def student(room: Room, *, student: str, exercise: str = "") -> Json:
    """One student's row of `watch`, with their partners and their cell of the gradebook."""
    store, who = room.store, room.store.students.get(student)
    found = current_exercise(room, exercise, rehearsal=who.simulated)
    [row] = _rows(room, found, [student], _now(room, found.id if found else ""))
    partners = [one for one in store.exercises.team(found.id, student) if one != student] if found else []
    return row | {
        "email": who.email,
        "simulated": who.simulated,
        "revoked": student not in store.students.with_keys(),
        "exercise": found and describe(room, found),
        "partners": [one.name for one in store.students.some(partners)],
        "grade": found and asdict(column(store, found, [student])[student]),
    }


def _rows(room: Room, exercise: Exercise | None, ids: list[str], now: _Now) -> list[Json]:
    exercise_id = exercise.id if exercise else ""
    accounts, teams = room.store.accounts.some(exercise_id, ids), room.store.exercises.teams(exercise_id, ids)
    return [
        {
            "id": one.id,
            "name": one.name,
            "connected": one.id in now.connected,
            "stuck_on": now.stuck.get(one.id, []),
            "in_flight": (own := now.calls.get(one.id, Counter()))["running"],
            "waiting": own["queued"] + own["behind"],
            "passed": not now.passed.isdisjoint(teams[one.id]),
            "volunteer": bool(accounts[one.id].volunteer),
            "extension_minutes": accounts[one.id].extension_minutes,
            "turns_left": exercise and accounts[one.id].turns_left(exercise.policy),
            "tokens_left": exercise and accounts[one.id].tokens_left(exercise.policy),
        }
        for one in room.store.students.some(ids)
    ]
