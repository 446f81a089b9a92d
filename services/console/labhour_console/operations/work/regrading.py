"""Grading an exercise's submissions again."""

from contextlib import suppress
from dataclasses import dataclass

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.work.agents import require_sandbox
from labhour_console.operations.work.labs import usable_lab
from labhour_core.errors import Refusal
from labhour_core.results.grades import score_of
from labhour_store.work.submissions import Submission


@dataclass(frozen=True)
class RegradeBegun:
    exercise: str
    since: int


@dataclass(frozen=True)
class GradeChange:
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
    changed: list[GradeChange]
    kept: list[Kept]


@operation("instructor")
def regrade(
    course: Course, *, exercise: str, reason: Remark = "", rerun: bool = False, student: str = ""
) -> RegradeBegun:
    """Start grading every submission again. A broken lab is refused.

    Attempts are scored from their recorded episodes. With `rerun`, uploaded agents are run again instead.
    """
    store = course.store
    lab = usable_lab(course, store.exercises.get(exercise).lab)
    if rerun:
        if lab.spec.agent is None:
            raise Refusal(
                "invalid_request", f"{lab.name} has no [agent] table, so there is no agent to rerun."
            )
        require_sandbox(course)
    submissions, since = _chosen(course, exercise, student), store.db.now()
    for one in submissions if rerun else ():
        if one.ran_on == "server":
            with suppress(Refusal):  # it is being run or graded now
                store.attempts.restart(one.id)
    # Those that were just restarted are pending, so this passes over them.
    store.submissions.regrade(exercise, [one.id for one in submissions], reason, rerun=rerun)
    return RegradeBegun(exercise, since)


def _chosen(course: Course, exercise: str, student: str) -> list[Submission]:
    students = [course.store.students.get(student).id] if student else course.student_ids()
    return course.store.submissions.of(course.store.exercises.get(exercise).id, students)


@operation("instructor")
def regrade_report(course: Course, *, exercise: str, since: int, student: str = "") -> Report:
    """Whose verdict has changed since a regrade began. `changed` is filled once none is pending."""
    store = course.store
    submissions = [one for one in _chosen(course, exercise, student) if one.submitted_at <= since]
    # A laptop's attempt that is still open has no verdict to redo, and may stay open for long.
    submissions = [
        one for one in submissions if one.ran_on != "laptop" or not store.attempts.get(one.id).is_open
    ]
    pending = sum(one.pending for one in submissions)
    changed, kept = [], []
    for one in () if pending else submissions:
        if one.regrade_error:
            kept.append(Kept(one.student, one.id, one.verdict, one.regrade_error.message))
        earlier = [verdict for at, verdict in store.submissions.gradings(one.id) if at < since]
        if earlier and (earlier[-1]["verdict"], score_of(earlier[-1])) != (one.verdict, one.score):
            who = one.student, store.students.get(one.student).name, one.id
            verdicts = earlier[-1]["verdict"], one.verdict
            changed.append(
                GradeChange(*who, *verdicts, one.summary["reasons"], score_of(earlier[-1]), one.score)
            )
    return Report(exercise, len(submissions) - pending - len(kept), pending, changed, kept)
