"""Opening, changing and closing exercises."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from labhour_console import times
from labhour_console.operations import Json, Remark, Room, operation
from labhour_core.catalog import Lab
from labhour_core.errors import Refusal
from labhour_grader.checking.grading import lab_mistakes
from labhour_store.exercises import Exercise
from labhour_store.keys import SIMULATED

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_TEAM_SIZE = 6


def describe(room: Room, exercise: Exercise) -> Json:
    zone = room.zone()
    return {
        "id": exercise.id,
        "lab": exercise.lab,
        "open": exercise.open,
        "started_at": times.shown(exercise.started_at, zone),
        "closes_at": times.shown(exercise.closes_at, zone),
        "timezone": zone.key,
        "policy": exercise.policy.model_dump(),
        "simulated": exercise.simulated,
    }


def lesson(room: Room, exercise: Exercise) -> Json:
    """An exercise outlives its lab's folder, so a lab that cannot be read is no error here."""
    with suppress(Refusal):
        spec = room.catalog.get(exercise.lab).spec
        timetable = [block.model_dump() for block in spec.timetable]
        return {"title": spec.title, "timetable": timetable, "pairs": spec.pairs}
    return {"title": exercise.lab, "timetable": [], "pairs": False}


def list_labs(room: Room) -> dict[str, str]:
    """Titles by name. A lab with a mistake is listed too, and opening it says what is wrong."""
    titles = {name: name for name in room.catalog.names()}
    for name in titles:
        with suppress(Refusal):
            titles[name] = room.catalog.get(name).spec.title
    return titles


@operation
def list_exercises(room: Room) -> list[Json]:
    return [describe(room, exercise) for exercise in room.store.exercises.all()]


@operation
def show_exercise(room: Room, *, exercise: str) -> Json:
    """With its lab's title and timetable, its extensions and its pairs."""
    found, zone = room.store.exercises.get(exercise), room.zone()
    extensions = [
        {"student": student, "minutes": minutes, "closes_at": times.shown(found.deadline(minutes), zone)}
        for student, account in room.store.accounts.some(exercise, room.store.students.ids()).items()
        if (minutes := account.extension_minutes)
    ]
    teams = list_teams(room, exercise=exercise)
    return describe(room, found) | lesson(room, found) | {"extensions": extensions, "teams": teams}


@operation
def open_exercise(room: Room, *, lab: str, id: str, policy: Json | None = None, closes_at: str = "") -> Json:
    """A closed exercise opens again with its policy, counters and grades."""
    if not _ID.fullmatch(id) or id.startswith(SIMULATED):
        message = f"An id is up to 64 letters, digits, dots, - and _, such as lab-03, and not {SIMULATED}…"
        raise Refusal("invalid_exercise_id", message)
    chosen = usable_lab(room, lab)
    old = room.store.exercises.find(id)
    if old and (old.open or old.lab != lab):
        state = (
            "open; change it with `labhour exercise set`" if old.lab == lab else f"an exercise of {old.lab}"
        )
        raise Refusal("exercise_exists", f"{id} is already {state}.", 409)
    now = room.store.db.now()
    exercise = replace(old, open=True) if old else Exercise(id, lab, chosen.spec.policy, True, now)
    return _save(room, _changed(room, exercise, policy, closes_at), "open")


@operation
def set_exercise(
    room: Room,
    *,
    exercise: str,
    policy: Json | None = None,
    closes_at: str = "",
    restart_timer: bool = False,
    reason: Remark = "",
) -> Json:
    """`policy` is laid over the present one. A `closes_at` of `never` removes the closing time."""
    changed = _changed(room, room.store.exercises.get(exercise), policy, closes_at)
    if restart_timer:
        changed = replace(changed, started_at=room.store.db.now())
    return _save(room, changed, "set", reason)


@operation
def close_exercise(room: Room, *, exercise: str, reason: Remark = "") -> Json:
    return _save(room, replace(room.store.exercises.get(exercise), open=False), "close", reason)


@operation
def extend(
    room: Room,
    *,
    exercise: str,
    student: str,
    minutes: Annotated[int, Field(ge=0, le=525_600)],
    reason: Remark = "",
) -> Json:
    """The student's closing time is `minutes` after the class's. This replaces an earlier extension."""
    found = room.store.exercises.get(exercise)
    room.store.accounts.extend(exercise, room.store.students.get(student).id, minutes, reason)
    closes_at = times.shown(found.deadline(minutes), room.zone())
    return {"exercise": exercise, "student": student, "minutes": minutes, "closes_at": closes_at}


@operation
def list_teams(room: Room, *, exercise: str) -> list[list[str]]:
    teams = room.store.exercises.teams(room.store.exercises.get(exercise).id, room.store.students.ids())
    return [team for student, team in teams.items() if len(team) > 1 and student == team[0]]


@operation
def pair(
    room: Room,
    *,
    exercise: str,
    students: Annotated[list[str], Field(min_length=1, max_length=_TEAM_SIZE)],
    reason: Remark = "",
) -> list[list[str]]:
    """These students work together in this exercise. One student alone leaves their pair."""
    team = [room.store.students.get(student).id for student in dict.fromkeys(students)]
    room.store.exercises.form_teams(room.store.exercises.get(exercise).id, [team], reason)
    return list_teams(room, exercise=exercise)


@operation
def pair_the_rest(room: Room, *, exercise: str, reason: Remark = "") -> list[list[str]]:
    """Pair all who are alone, in the roster's order. An odd one out joins the last pair."""
    found, with_keys = room.store.exercises.get(exercise), room.store.students.with_keys()
    ids = [
        one.id
        for one in room.store.students.all()
        if one.simulated == found.simulated and one.id in with_keys
    ]
    alone = [student for student, team in room.store.exercises.teams(exercise, ids).items() if len(team) == 1]
    teams = [alone[place : place + 2] for place in range(0, len(alone) - 1, 2)]
    if teams and len(alone) % 2:
        teams[-1].append(alone[-1])
    room.store.exercises.form_teams(exercise, teams, reason)
    return list_teams(room, exercise=exercise)


def usable_lab(room: Room, name: str) -> Lab:
    """A lab with no mistake in it, whose routes mean the same in every lab that is open."""
    lab = room.catalog.get(name)
    if mistakes := lab_mistakes(lab):
        raise Refusal("invalid_lab", f"{'; '.join(mistakes)}. `labhour lab test {name}` tells more.")
    own = {tool.route: (tool.name, tool.parameters, tool.replies) for tool in lab.spec.tools if tool.route}
    others = []
    for other in room.store.exercises.open_labs():
        with suppress(Refusal):
            others += [(other, tool) for tool in room.catalog.get(other).spec.tools]
    for other, tool in others:
        if tool.route in own and own[tool.route] != (tool.name, tool.parameters, tool.replies):
            message = (
                f"{name} and the open lab {other} give {tool.route} different meanings. Change one route."
            )
            raise Refusal("route_conflict", message, 409)
    return lab


def _changed(room: Room, exercise: Exercise, policy: Json | None, closes_at: str) -> Exercise:
    exercise = replace(exercise, policy=exercise.policy.overridden(policy or {}))
    if not closes_at:
        return exercise
    when = None if closes_at == "never" else times.closing(closes_at, room.zone(), room.store.db.now())
    return replace(exercise, closes_at=when)


def _save(room: Room, exercise: Exercise, action: str, reason: str = "") -> Json:
    room.store.exercises.save(exercise, action, reason)
    return describe(room, exercise)
