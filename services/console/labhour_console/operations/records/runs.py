"""Sessions and episodes as a list: each by its task and score."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from pydantic import Field, InstanceOf

from labhour_console.course import Course
from labhour_console.operations import PAGE, operation
from labhour_console.operations.records.transcripts import recording_of
from labhour_console.operations.work.results import is_world
from labhour_core.course.rehearsal import beside
from labhour_core.results.events import Event
from labhour_core.results.grades import Grade
from labhour_core.transcripts.story import tell
from labhour_store.work.exercises import Exercise

_RECENT = 8
_SEARCH_SECONDS = 2


@dataclass(frozen=True)
class ListedRun:
    session: str
    student: str
    calls: int
    tokens: int
    grade: Grade | None
    """Of an episode that is scored. Only this names its task, which an agent at work must not learn."""
    is_episode: bool


@dataclass(frozen=True)
class FoundRuns:
    runs: list[ListedRun]
    rest: int | None
    """The `start` of those not yet looked at, if there are any."""
    tasks: list[str]
    checks: list[str]
    """Both are what there is to choose from."""


@operation("student")
def recent_runs(course: Course, exercise: InstanceOf[Exercise]) -> list[ListedRun]:
    """The student's own and then their partner's, newest first."""
    store, own = course.store, course.principal.id
    team = dict.fromkeys([own, *store.exercises.team(exercise.id, own)])
    return [
        _listed(course, one, session)
        for one in team
        for session in store.sessions.of(exercise.id, one, _RECENT)[::-1]
    ]


@operation("staff")
def find_runs(
    course: Course,
    *,
    exercise: str,
    student: str = "",
    task: str = "",
    check: str = "",
    mark: str = "",
    start: Annotated[int, Field(ge=0)] = 0,
) -> FoundRuns:
    """All of one student's, or else each student's latest on each task. `check` is one that was missed.

    A `mark` is found only by reading a whole transcript, so a search stops after a while, and says where.
    """
    store, found = course.store, course.store.exercises.get(exercise)
    students = [store.students.get(student).id] if student else beside(found, course.student_ids())
    latest = store.episodes.latest(found.id, students)
    if student or not is_world(course, found):
        newest = 0 if student else 1
        sessions = [
            (one, each) for one in students for each in store.sessions.of(found.id, one, newest)[::-1]
        ]
    else:
        sessions = [
            (one, run.session)
            for one, own in latest.items()
            for name, run in sorted(own.items())
            if task in ("", name) and (not check or any(m.missed and m.name == check for m in run.marks))
        ]

    @lru_cache(maxsize=1)
    def trail(one: str) -> list[Event]:
        return list(store.ledger.trail(found.id, one))

    runs, rest, deadline = list[ListedRun](), None, time.monotonic() + _SEARCH_SECONDS
    for place, (one, session) in enumerate(sessions[start:], start):
        if len(runs) == PAGE or (place > start and time.monotonic() > deadline):
            rest = place
            break
        run = _listed(course, one, session)
        if _matches(run.grade, task, check) and (not mark or mark in _marks(course, session, trail(one))):
            runs.append(run)
    tasks = {name for own in latest.values() for name in own}
    checks = {each.name for own in latest.values() for run in own.values() for each in run.marks}
    return FoundRuns(runs, rest, sorted(tasks), sorted(checks))


def _listed(course: Course, student: str, session: str) -> ListedRun:
    [(calls, tokens)], episode = course.store.sessions.used([session]), course.store.episodes.find(session)
    return ListedRun(session, student, calls, tokens, episode.grade if episode else None, episode is not None)


def _matches(grade: Grade | None, task: str, check: str) -> bool:
    if grade is None:
        return not (task or check)
    return task in ("", grade.task) and (
        not check or any(one.missed and one.name == check for one in grade.checks)
    )


def _marks(course: Course, session: str, trail: Sequence[Event]) -> Iterator[str]:
    events = [event for event in trail if event.session == session]
    if events:
        story = tell(recording_of(course, session, events, course.store.sessions.is_over(session)))
        yield from (mark.code for turn in story.turns for mark in turn.all_marks)
