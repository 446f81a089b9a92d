"""How each student is getting on, and what holds them up. It reads nothing of a hidden task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from labhour_console.course import Course
from labhour_console.operations.work.results import is_world
from labhour_core.results.wording import lapse
from labhour_store.work.episodes import Latest
from labhour_store.work.exercises import Exercise


class Practised(NamedTuple):
    """Of a student's latest run of each task that they have run."""

    score: float
    fails_all: bool
    lapses: list[str]
    """By the checks' names: broken nevers first, and then the commonest."""


def practice(course: Course, exercise: Exercise | None, students: Sequence[str]) -> dict[str, Practised]:
    if exercise is None or not is_world(course, exercise):
        return {}
    latest = course.store.episodes.latest(exercise.id, students)
    return {student: _practice(runs, exercise.policy.pass_mark) for student, runs in latest.items()}


def _practice(latest: Mapping[str, Latest], pass_mark: float) -> Practised:
    scores = [run.score for run in latest.values()]
    missed = Counter(mark for run in latest.values() for mark in run.marks if mark.missed)
    worst_first = sorted(missed, key=lambda mark: (not mark.is_never, -missed[mark], mark.name))
    lapses = [f"{lapse(mark.is_never)}: {mark.name}" for mark in worst_first]
    return Practised(round(fmean(scores), 6), max(scores) < round(pass_mark, 6), lapses)


def failed_checks(course: Course, exercise: str, students: Sequence[str]) -> dict[str, list[str]]:
    """Those of each student's latest packet that was graded."""
    found = {}
    for record in course.store.results.of(exercise, students):
        names = next((one.failed_gates for one in record.results[::-1] if one.verdict), None) or ()
        found[record.student] = [f"{lapse(False)}: {name}" for name in names]
    return found
