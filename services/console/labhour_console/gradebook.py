"""Students by exercises. Lateness and pairs are worked out on reading, so a later extension counts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labhour_store import Store
from labhour_store.accounts import Account
from labhour_store.exercises import Exercise
from labhour_store.students import Student
from labhour_store.submissions import Override, Submission

_SCORES: Mapping[str | None, float] = {"pass": 1, "fail": 0}
_RANKS: Mapping[str | None, int] = {"pass": 3, "fail": 2, "error": 1}


@dataclass(frozen=True)
class Cell:
    """The best on-time submission or, where there is none, the best late one, which scores nothing."""

    score: float | None = None
    verdict: str | None = None
    evidence: str | None = None
    late: bool = False
    submission: str | None = None
    submissions: int = 0
    passed_late: bool = False
    """A pass came only after the deadline."""
    unresolved: bool = False
    """There is no pass, and the latest submission is still being graded or ended in `error`."""
    override_reason: str | None = None


@dataclass(frozen=True)
class Row:
    student: Student
    cells: Mapping[str, Cell]


@dataclass(frozen=True)
class Gradebook:
    exercises: Sequence[str]
    rows: Sequence[Row]


def gradebook(store: Store, *, simulated: bool = False, only: str | None = None) -> Gradebook:
    """A rehearsal is left out, unless `simulated`."""
    students = [student for student in store.students.all() if simulated or not student.simulated]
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


def work(
    store: Store, exercise: Exercise, students: Sequence[str]
) -> dict[str, list[tuple[Submission, bool]]]:
    """For each student, the submissions that count for them, oldest first, and whether each is late."""
    teams = store.exercises.teams(exercise.id, students)
    everyone = list({member for team in teams.values() for member in team})
    accounts = store.accounts.some(exercise.id, everyone) if exercise.closes_at else {}
    by_student = defaultdict(list)
    for submission in store.submissions.of(exercise.id, everyone):
        by_student[submission.student].append(submission)
    return {
        student: [
            (submission, _is_late(submission, student, exercise, accounts))
            for submission in sorted((one for member in team for one in by_student[member]), key=_time)
        ]
        for student, team in teams.items()
    }


def failures_per_gate(store: Store, exercise: Exercise) -> list[tuple[str, int]]:
    """How many submissions each gate failed, the commonest first. An `error` is no gate's failure."""
    failed = [one for one in store.submissions.of(exercise.id, store.students.ids()) if one.verdict == "fail"]
    gates = (gate for one in failed for gate in one.summary.get("failed_gates") or ["unnamed"])
    return Counter(gates).most_common()


def _time(submission: Submission) -> int:
    return submission.submitted_at


def _is_late(
    submission: Submission, student: str, exercise: Exercise, accounts: Mapping[str, Account]
) -> bool:
    """What a partner handed in on time is on time for both."""
    extension = (
        max(accounts[one].extension_minutes for one in (student, submission.student)) if accounts else 0
    )
    deadline = exercise.deadline(extension)
    return deadline is not None and submission.submitted_at > deadline


def _merit(entry: tuple[Submission, bool]) -> tuple[bool, int, bool, int]:
    submission, late = entry
    witnessed_pass = submission.verdict == "pass" and submission.summary["evidence"] == "witnessed"
    return not late, _RANKS.get(submission.verdict, 0), witnessed_pass, submission.submitted_at


def _cell(found: Sequence[tuple[Submission, bool]], override: Override | None) -> Cell:
    reason = override.reason if override else None
    if not found:
        return Cell(score=override.score if override else None, override_reason=reason)
    best, late = max(found, key=_merit)
    passed = best.verdict == "pass" and not late
    earned = None if late else _SCORES.get(best.verdict)
    return Cell(
        score=override.score if override else earned,
        verdict=best.verdict,
        evidence=best.summary.get("evidence"),
        late=late,
        submission=best.id,
        submissions=len(found),
        passed_late=not passed and any(one.verdict == "pass" for one, _ in found),
        unresolved=not passed and found[-1][0].verdict not in _SCORES,
        override_reason=reason,
    )
