"""Where a class stands in a world lab: its tasks against their checks, and what staff may grant."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from labhour_console.course import Course
from labhour_console.gradebook import column
from labhour_console.operations import Reason, operation
from labhour_core.course.rehearsal import beside
from labhour_core.errors import Refusal
from labhour_core.results.grades import Grade
from labhour_episodes.attempt import Allowed
from labhour_store.work.episodes import LabFailure, Latest
from labhour_store.work.exercises import Exercise


@dataclass(frozen=True)
class CheckRow:
    name: str
    missed: int
    """In how many of its task's episodes."""
    is_never: bool


@dataclass(frozen=True)
class TaskRow:
    task: str
    episodes: int
    score: float
    """Their mean."""
    checks: list[CheckRow]


@dataclass(frozen=True)
class ClassResults:
    exercise: str
    handed_in: bool
    tasks: list[TaskRow]
    """The lowest score first."""
    scores: list[float]
    """One for each student who has any, in no order that names them."""

    @property
    def check_names(self) -> list[str]:
        return list(dict.fromkeys(check.name for task in self.tasks for check in task.checks))

    @property
    def most_missed(self) -> list[tuple[TaskRow, CheckRow]]:
        missed = [(task, check) for task in self.tasks for check in task.checks if check.missed]
        return sorted(missed, key=lambda pair: -pair[1].missed)


@dataclass(frozen=True)
class Granted:
    student: str
    attempts_left: int


@dataclass(frozen=True)
class Retried:
    students: list[str]
    on_laptops: list[str]
    """Those of them who must hand in again. The server runs the others' agents by itself."""


def is_world(course: Course, exercise: Exercise) -> bool:
    with suppress(Refusal):
        return course.catalog.get(exercise.lab).spec.is_world
    return False


@operation("staff")
def results(course: Course, *, exercise: str, handed_in: bool = False) -> ClassResults:
    """Of each student's latest episode on each task, practice included, or of the attempts that stand."""
    found = course.store.exercises.get(exercise)
    students = _taking(course, found)
    if handed_in:
        cells = column(course.store, found, students).values()
        standing = dict.fromkeys(cell.submission for cell in cells if cell.submission and cell.verdict)
        runs = [run for submission in standing for run in _runs_in(course, submission)]
        scores = [cell.score for cell in cells if cell.score is not None]
    else:
        latest = course.store.episodes.latest(found.id, students).values()
        runs = [run for own in latest for run in own.items()]
        scores = [fmean(run.score for run in own.values()) for own in latest]
    return ClassResults(found.id, handed_in, _rows(runs), sorted(scores))


def grades_handed_in(course: Course, exercise: Exercise) -> list[float]:
    """For the board, which students see."""
    cells = column(course.store, exercise, _taking(course, exercise)).values()
    return [cell.score for cell in cells if cell.score is not None and not cell.held]


def world_fault(course: Course, exercise: str) -> LabFailure | None:
    """The latest traceback of the lab's own code."""
    course.principal.require("staff")
    return course.store.episodes.latest_failure(exercise)


def latest_episodes(course: Course, exercise: Exercise, student: str) -> list[Grade]:
    """A student's own, one for each task that they have run."""
    latest: Mapping[str, Latest] = course.store.episodes.latest(exercise.id, [student]).get(student, {})
    episodes = (course.store.episodes.get(latest[task].session) for task in sorted(latest))
    return [one.grade for one in episodes if one.grade]


@operation("staff")
def grant_attempt(course: Course, *, exercise: str, student: str, reason: Reason) -> Granted:
    """One more attempt, for the student and for their partner."""
    store, found = course.store, course.store.exercises.get(exercise)
    if not found.policy.max_attempts:
        raise Refusal("invalid_request", f"{exercise} has no max_attempts, so anyone may start another.")
    store.attempts.grant(exercise, store.exercises.team(exercise, store.students.get(student).id), reason)
    return Granted(student, store.accounts.attempts_left(found, student) or 0)


@operation("staff")
def allow_retry(course: Course, *, exercise: str, student: str = "", reason: Reason) -> Retried:
    """Let erred attempts go on, whatever their tries and their time. For one student, unfinished ones too."""
    store, found = course.store, course.store.exercises.get(exercise)
    students = [store.students.get(student).id] if student else _taking(course, found)
    allowed, lab = [], course.catalog.get(found.lab)
    for one in store.submissions.of(found.id, students):
        if one.ran_on and one.purpose != "try" and (one.verdict == "error" or one.regrade_error or student):
            before = store.attempts.get(one.id)
            attempt = store.attempts.advance(one.id, Allowed(lab.sha256()))
            if attempt != before or (attempt.ran_on, attempt.finish_by) == ("laptop", None):
                who = {"student": one.student, "exercise": found.id, "submission": one.id}
                store.ledger.note(None, "allow_retry", **who, reason=reason)
                allowed.append(one)
    on_laptops = (one.student for one in allowed if one.ran_on == "laptop")
    return Retried(list(dict.fromkeys(one.student for one in allowed)), list(dict.fromkeys(on_laptops)))


def _taking(course: Course, exercise: Exercise) -> list[str]:
    return beside(exercise, course.student_ids())


def _runs_in(course: Course, submission: str) -> list[tuple[str, Latest]]:
    [(_, grade)] = course.store.submissions.gradings(submission, -1)
    return [(one.task or "", run) for one in grade.episodes if (run := Latest.of(one))]


def _rows(runs: Iterable[tuple[str, Latest]]) -> list[TaskRow]:
    by_task = defaultdict(list)
    for task, run in runs:
        by_task[task].append(run)
    return sorted((_row(*each) for each in by_task.items()), key=lambda row: (row.score, row.task))


def _row(task: str, runs: Sequence[Latest]) -> TaskRow:
    missed: Counter[str] = Counter()
    for run in runs:
        missed.update({mark.name: int(mark.missed) for mark in run.marks})
    score = round(fmean(run.score for run in runs), 6)
    nevers = {mark.name for run in runs for mark in run.marks if mark.is_never}
    return TaskRow(task, len(runs), score, [CheckRow(*each, each[0] in nevers) for each in missed.items()])
