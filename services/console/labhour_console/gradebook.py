"""Students by exercises. Lateness and pairs are worked out on reading, so a later extension counts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from labhour_core.grades import score_of
from labhour_store import Store
from labhour_store.exercises import Exercise
from labhour_store.students import Student
from labhour_store.submissions import Override, Submission


@dataclass(frozen=True)
class Standing:
    """The best on-time submission or, where there is none, the best late one, which scores nothing."""

    score: float | None = None
    """From 0 to 1."""
    verdict: str | None = None
    evidence: str | None = None
    late: bool = False
    submission: str | None = None
    submissions: int = 0
    passed_late: bool = False
    """A pass came only after the deadline."""
    unresolved: bool = False
    """There is no pass, and the latest submission is still being graded or ended in `error`."""
    overridden: bool = False


@dataclass(frozen=True)
class Cell(Standing):
    """With what only staff see."""

    override_reason: str | None = None

    def for_student(self) -> Standing:
        return Standing(**{name: getattr(self, name) for name in Standing.__dataclass_fields__})


@dataclass(frozen=True)
class Row:
    student: Student
    cells: Mapping[str, Cell]


@dataclass(frozen=True)
class Gradebook:
    exercises: Sequence[str]
    rows: Sequence[Row]


class HandedIn(NamedTuple):
    submission: Submission
    late: bool


def gradebook(
    store: Store, students: Sequence[Student], *, simulated: bool = False, only: str | None = None
) -> Gradebook:
    """A rehearsal is left out, unless `simulated`."""
    students = [student for student in students if simulated or not student.simulated]
    exercises = [store.exercises.get(only)] if only else store.exercises.all()
    exercises = [exercise for exercise in exercises if simulated or not exercise.simulated]
    columns = {
        exercise.id: column(store, exercise, [student.id for student in students]) for exercise in exercises
    }
    rows = [
        Row(student, {name: cells[student.id] for name, cells in columns.items()}) for student in students
    ]
    return Gradebook(list(columns), rows)


def column(store: Store, exercise: Exercise, students: Sequence[str]) -> dict[str, Cell]:
    overrides = store.submissions.overrides(exercise.id)
    return {
        student: _cell(found, overrides.get(student))
        for student, found in work(store, exercise, students).items()
    }


def work(store: Store, exercise: Exercise, students: Sequence[str]) -> dict[str, list[HandedIn]]:
    """For each student, the submissions that count for them, oldest first."""
    teams, windows = store.exercises.teams(exercise.id, students), store.windows.of(exercise, students)
    by_student = defaultdict(list)
    for submission in store.submissions.of(
        exercise.id, list({one for team in teams.values() for one in team})
    ):
        by_student[submission.student].append(submission)
    return {
        student: [
            HandedIn(submission, windows[student].is_late(submission.submitted_at))
            for submission in sorted((one for member in team for one in by_student[member]), key=_time)
        ]
        for student, team in teams.items()
    }


def failures_per_gate(store: Store, exercise: Exercise, students: Sequence[str]) -> list[tuple[str, int]]:
    """How many submissions each gate failed, the commonest first. An `error` is no gate's failure."""
    failed = [one for one in store.submissions.of(exercise.id, students) if one.verdict == "fail"]
    gates = (gate for one in failed for gate in one.summary.get("failed_gates") or ["unnamed"])
    return Counter(gates).most_common()


def _time(submission: Submission) -> int:
    return submission.submitted_at


def _merit(entry: HandedIn) -> tuple[bool, float, bool, bool, int]:
    submission, late = entry
    score = score_of(submission.summary)
    witnessed_pass = submission.verdict == "pass" and submission.summary["evidence"] == "witnessed"
    graded = submission.verdict is not None
    return not late, -1 if score is None else score, graded, witnessed_pass, submission.submitted_at


def _cell(found: Sequence[HandedIn], override: Override | None) -> Cell:
    reason = override.reason if override else None
    if not found:
        return Cell(
            score=override.score if override else None, overridden=bool(override), override_reason=reason
        )
    best, late = max(found, key=_merit)
    passed = best.verdict == "pass" and not late
    earned = None if late else score_of(best.summary)
    return Cell(
        score=override.score if override else earned,
        verdict=best.verdict,
        evidence=best.summary.get("evidence"),
        late=late,
        submission=best.id,
        submissions=len(found),
        passed_late=not passed and any(one.verdict == "pass" for one, _ in found),
        unresolved=not passed and score_of(found[-1].submission.summary) is None,
        overridden=bool(override),
        override_reason=reason,
    )
