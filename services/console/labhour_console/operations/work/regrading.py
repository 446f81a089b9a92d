"""Grading an exercise's submissions again."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.work.agents import require_sandbox
from labhour_console.operations.work.labs import usable_lab
from labhour_core.errors import Refusal
from labhour_episodes.attempt import Regrade, Rerun
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WorldFault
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
class Lacking:
    """A task of the lab's that came after these students' attempts, so that they sat another exam."""

    task: str
    students: list[str]


@dataclass(frozen=True)
class Report:
    exercise: str
    regraded: int
    pending: int
    changed: list[GradeChange]
    kept: list[Kept]
    lacking: list[Lacking]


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
    again = Rerun(lab.sha256(), store.exercises.get(exercise).policy.grades_on(store.room.has_live()))
    store.ledger.note(
        None, "rerun" if rerun else "regrade", exercise=exercise, submissions=len(submissions), reason=reason
    )
    for one in submissions:
        store.attempts.advance(one.id, again if rerun and one.ran_on == "server" else Regrade())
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
        one for one in submissions if one.ran_on != "laptop" or store.attempts.get(one.id).work != "wait"
    ]
    pending = sum(one.pending for one in submissions)
    changed, kept, sat = [], [], {}
    for one in () if pending else submissions:
        gradings = store.submissions.gradings(one.id)
        who = one.student, store.students.get(one.student).name, one.id
        if one.regrade_error:
            kept.append(Kept(one.student, one.id, one.verdict, one.regrade_error.message))
        before, now = next((grade for at, grade in gradings[::-1] if at < since), None), gradings[-1][1]
        if before and (before.verdict, before.score) != (now.verdict, now.score):
            changed.append(
                GradeChange(*who, before.verdict, now.verdict, list(now.reasons), before.score, now.score)
            )
        if now.episodes:
            sat[one] = {episode.task for episode in now.episodes}
    lacking = _lacking(course, exercise, sat)
    return Report(exercise, len(submissions) - pending - len(kept), pending, changed, kept, lacking)


def _lacking(
    course: Course, exercise: str, sat: Mapping[Submission, Collection[str | None]]
) -> list[Lacking]:
    tasks: Sequence[str] = ()
    with suppress(Refusal, WorldFault), Worlds() as worlds:
        tasks = (
            worlds.outline(course.catalog.get(course.store.exercises.get(exercise).lab)).tasks if sat else ()
        )
    without = {task: sorted({one.student for one, own in sat.items() if task not in own}) for task in tasks}
    return [Lacking(task, students) for task, students in without.items() if students]
