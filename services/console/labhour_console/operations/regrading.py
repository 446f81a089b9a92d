"""Grading an exercise's submissions again."""

from dataclasses import dataclass

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.labs import usable_lab


@dataclass(frozen=True)
class Begun:
    exercise: str
    since: int


@dataclass(frozen=True)
class Change:
    student: str
    name: str
    submission: str
    before: str
    after: str | None
    reasons: list[str]


@dataclass(frozen=True)
class Report:
    exercise: str
    regraded: int
    pending: int
    changed: list[Change]


@operation("instructor")
def regrade(course: Course, *, exercise: str, reason: Remark = "") -> Begun:
    """Start grading every packet again. A broken lab is refused, since it would turn passes into errors."""
    usable_lab(course, course.store.exercises.get(exercise).lab)
    ids = [one.id for one in course.store.submissions.of(exercise, course.student_ids())]
    since = course.store.db.now()
    course.store.submissions.regrade(exercise, ids, reason)
    return Begun(exercise, since)


@operation("instructor")
def regrade_report(course: Course, *, exercise: str, since: int) -> Report:
    """Whose verdict has changed since a regrade began. `changed` is filled once none is pending."""
    store = course.store
    everything = store.submissions.of(store.exercises.get(exercise).id, course.student_ids())
    submissions = [one for one in everything if one.submitted_at <= since]
    pending = sum(one.pending for one in submissions)
    changed = []
    for one in () if pending else submissions:
        before = [verdict["verdict"] for at, verdict in store.submissions.gradings(one.id) if at < since]
        if before and before[-1] != one.verdict:
            name = store.students.get(one.student).name
            changed.append(Change(one.student, name, one.id, before[-1], one.verdict, one.summary["reasons"]))
    return Report(exercise, len(submissions) - pending, pending, changed)
