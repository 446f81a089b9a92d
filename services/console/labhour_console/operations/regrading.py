"""Grading an exercise's submissions again."""

from dataclasses import dataclass

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.labs import usable_lab
from labhour_core.grades import score_of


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
    score_before: float | None
    score_after: float | None


@dataclass(frozen=True)
class Kept:
    """A submission whose regrade ended in `error`, so that its earlier verdict stands."""

    student: str
    submission: str
    verdict: str | None
    why: str


@dataclass(frozen=True)
class Report:
    exercise: str
    regraded: int
    pending: int
    changed: list[Change]
    kept: list[Kept]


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
    changed, kept = [], []
    for one in () if pending else submissions:
        if one.regrade_error:
            kept.append(Kept(one.student, one.id, one.verdict, one.regrade_error.message))
        earlier = [verdict for at, verdict in store.submissions.gradings(one.id) if at < since]
        if earlier and (earlier[-1]["verdict"], score_of(earlier[-1])) != (one.verdict, one.score):
            who = one.student, store.students.get(one.student).name, one.id
            verdicts = earlier[-1]["verdict"], one.verdict
            changed.append(Change(*who, *verdicts, one.summary["reasons"], score_of(earlier[-1]), one.score))
    return Report(exercise, len(submissions) - pending - len(kept), pending, changed, kept)
