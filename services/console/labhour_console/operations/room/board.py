"""The room as staff watch it. The live views read counters, never the ledger."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, NamedTuple

from pydantic import Field

from labhour_console import times
from labhour_console.course import Course
from labhour_console.gradebook import Cell, column, final_grade
from labhour_console.operations import PAGE, operation
from labhour_console.operations.calls.alerts import live_warnings
from labhour_console.operations.room.progress import Practised, failed_checks, practice
from labhour_console.operations.work.exercises import Described, Taught, describe, taught
from labhour_core.course.rehearsal import Member, beside, is_simulated, together
from labhour_core.models.money import NANO
from labhour_store.work.exercises import Exercise


@dataclass(frozen=True)
class Projected:
    now: int
    enrolled: int
    connected: int
    slots_busy: int
    queued: int
    passed: int
    class_tokens_used: int
    codes: list[tuple[str, int]]
    clocks: list[tuple[float, float]]
    exercise: Taught | None
    elapsed_ms: int | None
    slots: int
    paused: bool
    fixture_only: bool
    section: str
    whole_class: bool
    """If not, `codes` count the students who are stuck on each now, not every time that it was given."""


@dataclass(frozen=True)
class Desk:
    id: str
    name: str
    sections: tuple[str, ...]
    connected: bool
    stuck_on: list[str]
    in_flight: int
    waiting: int
    passed: bool
    volunteer: bool
    extension_minutes: int
    turns_left: int | None
    tokens_left: int | None
    dollars_left: float | None
    """None where there is no cap."""
    stuck: bool
    lapses: list[str]
    """What their latest runs, or their failing packet, lost on, by the checks' names."""
    practice_score: float | None
    """The mean of their latest run of each task."""
    score: float | None
    """Of what they handed in. While marks or a final run are due, it is the part that is known."""
    idle_seconds: int | None
    """None if they have done nothing in this exercise."""


@dataclass(frozen=True)
class Watched(Projected):
    absent: int
    stuck: int
    page: int
    pages: int
    students: list[Desk]
    class_dollars_used: float | None
    """Of the calls that had a price. None until there is one."""
    warnings: list[str]


@dataclass(frozen=True)
class Profile(Desk):
    email: str | None
    simulated: bool
    revoked: bool
    exercise: Described | None
    partners: list[str]
    grade: Cell | None
    closes_at: str | None
    """For this student."""


class _Now(NamedTuple):
    connected: set[str]
    stuck: dict[str, list[str]]
    calls: dict[str, Counter[str]]
    passed: set[str]


def _now(course: Course, exercise: str) -> _Now:
    room = course.store.room
    return _Now(course.store.students.connected(), room.stuck(exercise), room.calls(), room.passed(exercise))


def _stuck(course: Course, exercise: str, now: _Now, practised: Mapping[str, Practised]) -> set[str]:
    """Refused, or without a pass and with a failing submission or a fail on every task that they ran."""
    teams = course.store.exercises.teams(exercise, [one for one, own in practised.items() if own.fails_all])
    return {*now.stuck, *(one for one, team in teams.items() if now.passed.isdisjoint(team))}


def current_exercise(course: Course, exercise: str = "", *, near: Member = "") -> Exercise | None:
    """The one named, or else the newest: first the open, those that `near` can take, and the begun."""
    if exercise:
        return course.store.exercises.get(exercise)
    now = course.store.db.now()

    def has_begun(one: Exercise) -> bool:
        sections = [course.section] if course.section else list(one.sections) or [""]
        return any((one.for_section(section).opens_at or 0) <= now for section in sections)

    newest_first = course.store.exercises.all()[::-1]
    return max(newest_first, key=lambda one: (one.open, together(one, near), has_begun(one)), default=None)


@operation("staff")
def board(course: Course, *, exercise: str = "", section: str = "") -> Projected:
    """For the projector: it names no one. Slots, queue, spend and clocks are always the whole class's."""
    course = course.narrowed(section)
    found = current_exercise(course, exercise)
    exercise_id = found.id if found else ""
    seen = course.store.room.board(exercise_id)
    # The store counts everyone together, simulated students too.
    if not course.is_whole or any(map(is_simulated, course.store.exercises.all())):
        ids, now = set(beside(exercise_id, course.student_ids())), _now(course, exercise_id)
        seen = seen._replace(
            enrolled=len(ids), connected=len(ids & now.connected), passed=len(ids & now.passed)
        )
        if not course.is_whole:
            codes = Counter(code.partition(":")[0] for one in sorted(ids) for code in now.stuck.get(one, ()))
            seen = seen._replace(codes=codes.most_common())
    found = found and found.for_section(course.section)
    switches = course.store.room.switches()
    return Projected(
        **seen._asdict(),
        exercise=taught(course, found) if found else None,
        elapsed_ms=seen.now - max(found.started_at, found.opens_at or 0) if found else None,
        slots=sum(course.settings.offer.slots.values()) or course.settings.upstream_slots,
        paused=switches.paused,
        fixture_only=switches.fixture_only,
        section=course.section,
        whole_class=course.is_whole,
    )


@operation("staff")
def watch(
    course: Course, *, exercise: str = "", section: str = "", page: Annotated[int, Field(ge=1)] = 1
) -> Watched:
    """The board, and a page of students: the stuck by their scores, the absent, and those with a call."""
    course = course.narrowed(section)
    found = current_exercise(course, exercise)
    exercise_id = found.id if found else ""
    now = _now(course, exercise_id)
    ids = beside(exercise_id, course.student_ids())
    practised = practice(course, found, ids)
    stuck = list(filter(_stuck(course, exercise_id, now, practised).__contains__, ids))
    stuck.sort(key=lambda one: practised[one].score if one in practised else 0)
    absent = [one for one in ids if one not in now.connected]
    calling = [one for one in ids if one in now.calls]
    shown = list(dict.fromkeys(chain(stuck, absent, calling, ids)))[(page - 1) * PAGE : page * PAGE]
    return Watched(
        **vars(board(course, exercise=exercise_id)),
        absent=len(absent),
        stuck=len(stuck),
        page=page,
        pages=max(-(-len(ids) // PAGE), 1),
        students=_seats(course, found, shown, now, practised),
        class_dollars_used=course.store.spending.exercises([exercise_id])[exercise_id].nanodollars / NANO
        or None,
        warnings=live_warnings(course),
    )


@operation("staff")
def student(course: Course, *, student: str, exercise: str = "") -> Profile:
    """One student's row of `watch`, with their partners and their cell of the gradebook."""
    store, who = course.store, course.store.students.get(student)
    found = current_exercise(course, exercise, near=who)
    now = _now(course, found.id if found else "")
    [seat] = _seats(course, found, [student], now, practice(course, found, [student]))
    team = store.students.some(store.exercises.team(found.id, student)) if found else []
    return Profile(
        **vars(seat),
        email=who.email,
        simulated=is_simulated(who),
        revoked=student not in store.students.with_keys(),
        exercise=describe(course, found) if found else None,
        partners=[one.name for one in team if one.id != student],
        grade=final_grade(store, found, student) if found else None,
        closes_at=times.shown(store.windows.get(found, student).closes_at, course.zone()) if found else None,
    )


def _seats(
    course: Course, exercise: Exercise | None, ids: list[str], now: _Now, practised: Mapping[str, Practised]
) -> list[Desk]:
    store, exercise_id = course.store, exercise.id if exercise else ""
    accounts, teams = store.accounts.some(exercise_id, ids), store.exercises.teams(exercise_id, ids)
    stuck, cells = (
        _stuck(course, exercise_id, now, practised),
        column(store, exercise, ids) if exercise else {},
    )
    lapses = failed_checks(
        course, exercise_id, [one for one in ids if one in stuck and one not in now.passed]
    )
    lapses |= {one: own.lapses for one, own in practised.items()}
    active, time = store.room.last_active(exercise_id, ids), store.db.now()
    return [
        Desk(
            id=one.id,
            name=one.name,
            sections=one.sections,
            connected=one.id in now.connected,
            stuck_on=now.stuck.get(one.id, []),
            in_flight=(own := now.calls.get(one.id, Counter()))["running"],
            waiting=own["queued"] + own["behind"],
            passed=not now.passed.isdisjoint(teams[one.id]),
            volunteer=bool(accounts[one.id].volunteer),
            extension_minutes=accounts[one.id].extension_minutes,
            turns_left=accounts[one.id].turns_left(exercise.policy) if exercise else None,
            tokens_left=accounts[one.id].tokens_left(exercise.policy) if exercise else None,
            dollars_left=accounts[one.id].dollars_left(exercise.policy) if exercise else None,
            stuck=one.id in stuck,
            lapses=lapses.get(one.id, []),
            practice_score=practised[one.id].score if one.id in practised else None,
            score=_so_far(cells[one.id]) if exercise else None,
            idle_seconds=(time - active[one.id]) // 1000 if one.id in active else None,
        )
        for one in store.students.some(ids)
    ]


def _so_far(cell: Cell) -> float | None:
    if cell.score is None and cell.automatic is not None:
        return cell.automatic / cell.automatic_out_of
    return cell.public_score if cell.score is None else cell.score
