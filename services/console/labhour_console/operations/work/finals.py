"""The final run on a lab's hidden tasks, which upload it is for, and releasing grades."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from labhour_console.counting import counting_upload
from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.work.agents import graded_on_again, outline, require_sandbox
from labhour_console.operations.work.costs import Ceiling, ceiling
from labhour_console.operations.work.labs import usable_lab
from labhour_console.operations.work.submissions import readable
from labhour_core.course.lateness import penalty
from labhour_core.course.people import BASELINE_ID
from labhour_core.course.rehearsal import beside
from labhour_core.errors import Refusal
from labhour_episodes.attempt import Allowed
from labhour_episodes.drawing import tasks_for
from labhour_episodes.host.values import Outline
from labhour_grader.episodes.referee import why_wait
from labhour_store.work.exercises import Exercise
from labhour_store.work.results import Record
from labhour_store.work.submissions import Submission, final_id


@dataclass(frozen=True)
class Erred:
    student: str
    submission: str
    why: str


@dataclass(frozen=True)
class FinalRun:
    """How far it has got. The numbers are of teams."""

    exercise: str
    scored: int
    running: int
    due: int
    """Their time is up, and their counting upload has not been run."""
    working: int
    """They have an upload, and their time is not up."""
    erred: list[Erred]
    without_upload: list[str]
    """Students. They have no grade, which is not a zero."""
    episodes_run: int
    episodes: int
    """Both are of the teams that are running."""
    waits: str | None
    held: bool


@dataclass(frozen=True)
class Planned(Ceiling):
    teams: int
    baselines: int


@dataclass(frozen=True)
class Chosen:
    exercise: str
    submission: str
    penalty: float


@dataclass(frozen=True)
class Released:
    exercise: str


class _Entry(NamedTuple):
    upload: Submission
    final: Submission | None
    time_is_up: bool

    @property
    def is_to_run(self) -> bool:
        return self.time_is_up and not (self.final and (self.final.pending or self.final.score is not None))


def time_is_up(exercise: Exercise, record: Record, now: int) -> bool:
    return not exercise.open or record.window.days_late(now) > exercise.policy.late.days


def _entries(course: Course, exercise: Exercise, student: str) -> tuple[list[_Entry], list[str]]:
    """One for each counting upload, and the students who have none."""
    store, now = course.store, course.store.db.now()
    students = [store.students.get(student).id] if student else beside(exercise, course.student_ids())
    is_up, without = dict[str, bool](), []
    for record in store.results.of(exercise.id, students):
        if upload := counting_upload(record, exercise.policy):
            is_up[upload.submission] = is_up.get(upload.submission, False) or time_is_up(
                exercise, record, now
            )
        else:
            without.append(record.student)
    return list(_with_finals(course, is_up)), without


def _with_finals(course: Course, is_up: dict[str, bool]) -> Iterator[_Entry]:
    finals = {one.upload: one for one in course.store.submissions.some(list(map(final_id, is_up)))}
    return (
        _Entry(one, finals.get(one.id), is_up[one.id]) for one in course.store.submissions.some(list(is_up))
    )


def _to_run(course: Course, exercise: Exercise, student: str) -> list[_Entry]:
    """Baselines go along with the class, for the leaderboard."""
    teams = [one for one in _entries(course, exercise, student)[0] if one.is_to_run]
    entered = {} if student or not teams else course.store.results.baselines(exercise.id)
    baselines = _with_finals(course, dict.fromkeys(entered.values(), True))
    return teams + [one for one in baselines if one.is_to_run]


def _with_a_final(course: Course, exercise_id: str) -> tuple[Exercise, Outline]:
    found = course.store.exercises.get(exercise_id)
    lab = usable_lab(course, found.lab)
    tasks = outline(course, found, lab) if lab.is_world else None
    if tasks is None or not tasks.hidden:
        raise Refusal("no_final_run", f"{found.id} has no hidden tasks, so it has no final run.")
    if not found.policy.final:
        raise Refusal(
            "no_final_run",
            f"{found.id} has final = false, so each upload meets the hidden tasks.",
        )
    if not found.has_hidden:
        course.store.exercises.note_hidden(found.id, True)
    return replace(found, has_hidden=True), tasks


@operation("instructor")
def plan_final(course: Course, *, exercise: str, student: str = "") -> Planned:
    """What `start_final` would run now."""
    found, tasks = _with_a_final(course, exercise)
    lab, entries = course.catalog.get(found.lab), _to_run(course, found, student)
    each = len(tasks_for("final", "server", tasks, found.policy))
    begun = [course.store.attempts.get(one.final.id).runs for one in entries if one.final]
    episodes = each * len(entries) - sum(run.state == "scored" for runs in begun for run in runs)
    baselines = sum(one.upload.student == BASELINE_ID for one in entries)
    return Planned(
        **vars(ceiling(course, found, lab, episodes)), teams=len(entries) - baselines, baselines=baselines
    )


@operation("instructor")
def start_final(course: Course, *, exercise: str, student: str = "") -> FinalRun:
    """Run each counting upload that has no final score, where the team's time is up."""
    store, (found, _) = course.store, _with_a_final(course, exercise)
    require_sandbox(course)
    version, entries = course.catalog.get(found.lab).sha256(), _to_run(course, found, student)
    graded_on = graded_on_again(course, found, (one.upload for one in entries))
    if entries:
        store.ledger.note(None, "final_run", exercise=found.id, submissions=len(entries))
    for upload, final, _ in entries:
        if final:
            store.attempts.advance(final.id, Allowed(version))
        else:
            store.attempts.start_final(upload, version, graded_on)
    return final_run(course, exercise=exercise, student=student)


@operation("staff")
def final_run(course: Course, *, exercise: str, student: str = "") -> FinalRun:
    store, found = course.store, course.store.exercises.get(exercise)
    entries, without = _entries(course, found, student)
    finals = [one.final for one in entries if one.final]
    running = [store.attempts.get(one.id) for one in finals if one.pending]
    waits = why_wait(store, found.id, running[0].graded_on) if running else None
    return FinalRun(
        exercise=found.id,
        scored=sum(one.score is not None and not one.pending for one in finals),
        running=len(running),
        due=sum(one.time_is_up and not one.final for one in entries),
        working=sum(not one.time_is_up and not one.final for one in entries),
        erred=[_erred(course, one) for one in finals if one.score is None and not one.pending],
        without_upload=without,
        episodes_run=sum(run.state == "scored" for one in running for run in one.runs),
        episodes=max((len(one.runs) for one in running), default=0) * len(running),
        waits=waits,
        held=found.is_held,
    )


def _erred(course: Course, final: Submission) -> Erred:
    [(_, grade)] = course.store.submissions.gradings(final.id, -1)
    return Erred(final.student, final.id, " ".join(finding.message for finding in grade.findings[:2]))


def reminders(course: Course) -> list[str]:
    """What staff must do before students have their grades."""
    said = []
    for exercise in course.store.exercises.all():
        if exercise.has_final:
            run = final_run(course, exercise=exercise.id)
            if due := run.due + len(run.erred):
                said.append(
                    f"A final run is due for {due} of the teams: run `labhour grades final {exercise.id}`."
                )
            elif run.scored and run.held and not run.running:
                said.append(
                    f"Students have no grades in {exercise.id} until `labhour grades release {exercise.id}`."
                )
    return said


def _choice(course: Course, submission: str) -> tuple[Chosen, bool]:
    """And whether that upload counts already."""
    exercise = course.store.exercises.get(readable(course, submission).exercise)
    if not exercise.counts_one_upload:
        message = f"{exercise.id} has no final run, and nothing to mark. Your best submission counts."
        raise Refusal("no_final_run", message)
    [record] = course.store.results.of(exercise.id, [course.principal.id])
    if time_is_up(exercise, record, course.store.db.now()):
        raise Refusal("exercise_closed", "Your time is up, so the upload that counts can no longer change.")
    upload = counting_upload(record._replace(chosen=submission), exercise.policy)
    if upload is None or upload.submission != submission:
        raise Refusal(
            "invalid_request",
            "Only work that was handed in with `labhour submit` can count. A try cannot.",
        )
    lost = penalty(record.days_late(upload), exercise.policy.late) or 0
    return Chosen(exercise.id, submission, lost), upload == counting_upload(record, exercise.policy)


def may_choose(course: Course, submission: str) -> bool:
    with suppress(Refusal):
        return not _choice(course, submission)[1]
    return False


@operation("student")
def choose(course: Course, *, submission: str) -> Chosen:
    """Name the team's upload that counts."""
    chosen, _ = _choice(course, submission)
    course.store.results.choose(chosen.exercise, course.principal.id, submission)
    return chosen


@operation("instructor")
def release(course: Course, *, exercise: str, reason: Remark = "") -> Released:
    """Students and the LMS get the grades and comments that there are, and later ones as they come."""

    def released(old: Exercise) -> Exercise:
        if not (old.is_held or old.released):
            raise Refusal(
                "invalid_request",
                f"{old.id} gives grades at once, so there is nothing to release.",
            )
        return replace(old, released=True)

    return Released(course.store.exercises.update(exercise, released, "release", reason).id)
