"""Grading an exercise's submissions again."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.work.agents import graded_on_again, outline, require_sandbox
from labhour_console.operations.work.costs import Ceiling, ceiling
from labhour_console.operations.work.labs import usable_lab
from labhour_core.course.people import BASELINE_ID
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade
from labhour_episodes.attempt import Regrade, Rerun, Undone
from labhour_episodes.drawing import tasks_for
from labhour_episodes.host.values import Outline
from labhour_store.work.exercises import Exercise
from labhour_store.work.regrades import PastRegrade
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
    course: Course,
    *,
    exercise: str,
    reason: Remark = "",
    rerun: bool = False,
    student: str = "",
    dry_run: bool = False,
) -> RegradeBegun:
    """Start grading every submission again. A broken lab is refused.

    Attempts are scored from their recorded episodes. With `rerun`, uploaded agents are run again instead.
    A `dry_run` runs no agent, and its grades are only for its report.
    """
    store, found = course.store, course.store.exercises.get(exercise)
    lab = _lab_for(course, found, rerun)
    submissions, since = _chosen(course, exercise, student), store.db.now()
    if any(one.previewing for one in submissions) and not dry_run:
        raise Refusal("regrade_running", "A dry run is not finished. Try again in a moment.", 409)
    if not dry_run:
        action = "rerun" if rerun else "regrade"
        store.ledger.note(None, action, exercise=exercise, submissions=len(submissions), reason=reason)
        store.regrades.keep(exercise, PastRegrade(since, [one.id for one in submissions]))
    again = Rerun(lab.sha256(), graded_on_again(course, found, submissions))
    for one in submissions:
        if not (rerun and one.ran_on == "server"):
            store.attempts.advance(one.id, Regrade(preview=dry_run))
        elif not dry_run:
            store.attempts.advance(one.id, again)
    return RegradeBegun(exercise, since)


@operation("instructor")
def plan_rerun(course: Course, *, exercise: str, student: str = "") -> Ceiling:
    """What a rerun would run. Its scores cannot be known before."""
    found = course.store.exercises.get(exercise)
    lab = _lab_for(course, found, True)
    tasks, agents = (
        outline(course, found, lab),
        [one for one in _chosen(course, exercise, student) if one.ran_on == "server"],
    )
    return ceiling(
        course, found, lab, sum(len(tasks_for(one.purpose, "server", tasks, found.policy)) for one in agents)
    )


def _lab_for(course: Course, exercise: Exercise, rerun: bool) -> Lab:
    lab = usable_lab(course, exercise.lab)
    if rerun and lab.spec.agent is None:
        raise Refusal("invalid_request", f"{lab.name} has no [agent] table, so there is no agent to rerun.")
    if rerun:
        require_sandbox(course)
    return lab


def _chosen(course: Course, exercise: str, student: str) -> list[Submission]:
    students = [course.store.students.get(student).id] if student else [*course.student_ids(), BASELINE_ID]
    found = course.store.submissions.of(course.store.exercises.get(exercise).id, students)
    return [one for one in found if one.purpose not in ("try", "kept")]


@operation("instructor")
def undo_regrade(course: Course, *, exercise: str, student: str = "", reason: Remark = "") -> Report:
    """Give back the scores from before the latest regrade or rerun. Done again, it undoes the one before."""
    store, chosen = course.store, {one.id: one for one in _chosen(course, exercise, student)}
    last = next(
        (one for one in store.regrades.newest_first(exercise) if chosen.keys() & one.submissions), None
    )
    if last is None:
        raise Refusal("invalid_request", f"There is no regrade of {exercise} to undo.")
    undone = [chosen[one] for one in last.submissions if one in chosen]
    if any(one.pending and one.score is not None for one in undone):
        raise Refusal("regrade_running", "That regrade is not finished. Undo it when it is.", 409)
    store.ledger.note(None, "undo_regrade", exercise=exercise, submissions=len(undone), reason=reason)
    changed = [change for one in undone if (change := _restored(course, one, last.began_at))]
    store.regrades.keep(
        exercise, last._replace(submissions=[one for one in last.submissions if one not in chosen])
    )
    return Report(exercise, len(undone), 0, changed, [], [])


def _restored(course: Course, submission: Submission, since: int) -> GradeChange | None:
    """What had no score then keeps the one that it has now."""
    store, gradings = course.store, course.store.submissions.gradings(submission.id)
    before = _standing_at(gradings, since)
    if before is None or before.score is None or gradings[-1][0] < since:
        return None
    if submission.ran_on == "laptop" and _sessions(gradings[-1][1]) != _sessions(before):
        return None  # Staff have since let it be finished.
    for episode in before.episodes:
        if (stored := store.episodes.find(episode.session or "")) and stored.grade != episode:
            store.episodes.grade(stored, episode, regrade=True)
    store.attempts.advance(submission.id, Undone(before))
    return _change(course, submission, gradings[-1][1], before)


def _sessions(grade: Grade) -> set[str | None]:
    return {episode.session for episode in grade.episodes}


def _standing_at(gradings: Sequence[tuple[int, Grade]], time: int) -> Grade | None:
    return next((grade for at, grade in reversed(gradings) if at < time), None)


def _change(course: Course, one: Submission, before: Grade | None, after: Grade) -> GradeChange | None:
    if before is None or (before.verdict, before.score) == (after.verdict, after.score):
        return None
    who = one.student, course.store.students.get(one.student).name, one.id
    return GradeChange(*who, before.verdict, after.verdict, list(after.reasons), before.score, after.score)


@operation("instructor")
def regrade_report(
    course: Course,
    *,
    exercise: str,
    since: int,
    student: str = "",
    dry_run: bool = False,
    rerun: bool = False,
) -> Report:
    """Whose verdict has changed since a regrade began, or would. `changed` is filled once none is pending."""
    store = course.store
    submissions = [one for one in _chosen(course, exercise, student) if one.submitted_at <= since]
    # A laptop's attempt that is still open has no verdict to redo, and may stay open for long.
    submissions = [
        one for one in submissions if one.ran_on != "laptop" or store.attempts.get(one.id).work != "wait"
    ]
    if dry_run:
        submissions = [
            one
            for one in submissions
            if (one.previewing or one.preview) and not (rerun and one.ran_on == "server")
        ]
    pending = sum(one.pending for one in submissions)
    changed, kept, sat = [], [], {}
    for one in () if pending else submissions:
        gradings = store.submissions.gradings(one.id)
        before, now, error = _standing_at(gradings, since), gradings[-1][1], one.regrade_error
        if one.preview and dry_run:
            error = one.preview.error if one.score is not None else None
            before, now = now, now if error else one.preview
        if error:
            kept.append(Kept(one.student, one.id, one.verdict, error.message))
        if change := _change(course, one, before, now):
            changed.append(change)
        if gradings[-1][1].episodes:
            sat[one] = {episode.task for episode in gradings[-1][1].episodes}
    lacking = _lacking(course, exercise, sat)
    return Report(exercise, len(submissions) - pending - len(kept), pending, changed, kept, lacking)


def _lacking(
    course: Course, exercise: str, sat: Mapping[Submission, Collection[str | None]]
) -> list[Lacking]:
    found, without = course.store.exercises.get(exercise), defaultdict[str, set[str]](set)
    with suppress(Refusal):
        tasks = outline(course, found, course.catalog.get(found.lab)) if sat else Outline((), ())
        for one, own in sat.items():
            for task in set(tasks_for(one.purpose, one.ran_on or "laptop", tasks, found.policy)).difference(
                own
            ):
                without[task].add(one.student)
    return [Lacking(task, sorted(students)) for task, students in sorted(without.items())]
