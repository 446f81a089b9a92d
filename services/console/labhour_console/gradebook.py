"""Students by exercises: the one place where verdicts, lateness, overrides and points make a grade."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from labhour_core.course.lateness import penalty
from labhour_core.course.policy import Policy
from labhour_store import Store
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Override
from labhour_store.work.results import Record, Result

_DIGITS = 6


@dataclass
class Standing:
    """The submission that scores most after its penalty. Failing that, the best that is too late to score."""

    score: float | None = None
    """From 0 to 1, after any penalty or override. None is no grade, which is not a zero."""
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
    points: float | None = None
    """The score times the policy's `points`."""
    days_late: int = 0
    penalty: float = 0
    """The share of the submission's score that lateness took."""
    comment: str | None = None


@dataclass
class Cell(Standing):
    """With what only staff see."""

    override_reason: str | None = None

    def for_student(self) -> Standing:
        return Standing(**{name: getattr(self, name) for name in Standing.__dataclass_fields__})


class Column(NamedTuple):
    cells: dict[str, Cell]
    failures_per_gate: dict[str, int]
    """How many submissions each gate failed, the commonest first. An `error` is no gate's failure."""


@dataclass(frozen=True)
class Row:
    student: Student
    cells: Mapping[str, Cell]

    @property
    def total(self) -> float:
        return round(sum(cell.points or 0 for cell in self.cells.values()), _DIGITS)


@dataclass(frozen=True)
class Gradebook:
    points: Mapping[str, float]
    """What each exercise is worth, by its id, oldest first."""
    rows: Sequence[Row]
    failures_per_gate: Mapping[str, Mapping[str, int]]

    @property
    def exercises(self) -> list[str]:
        return list(self.points)


def gradebook(
    store: Store, students: Sequence[Student], exercises: Sequence[Exercise], *, out_of: float | None = None
) -> Gradebook:
    """With `out_of`, every exercise is worth that, whatever its policy says."""
    if out_of:
        exercises = [
            replace(one, policy=one.policy.model_copy(update={"points": out_of})) for one in exercises
        ]
    ids = [student.id for student in students]
    columns = {exercise.id: _column(store, exercise, ids) for exercise in exercises}
    return Gradebook(
        {exercise.id: exercise.policy.points for exercise in exercises},
        [Row(one, {name: found.cells[one.id] for name, found in columns.items()}) for one in students],
        {name: found.failures_per_gate for name, found in columns.items()},
    )


def final_grade(store: Store, exercise: Exercise, student: str) -> Cell:
    return column(store, exercise, [student])[student]


def column(store: Store, exercise: Exercise, students: Sequence[str]) -> dict[str, Cell]:
    return _column(store, exercise, list(students)).cells


def _column(store: Store, exercise: Exercise, students: list[str]) -> Column:
    overrides, comments = store.marks.overrides(exercise.id), store.marks.comments(exercise.id, students)
    cells, failures = {}, list[str]()
    for record in store.results.of(exercise.id, students):
        student = record.student
        cells[student] = _cell(record, exercise.policy, overrides.get(student), comments.get(student))
        for result in record.results:
            if result.failed_gates and result.author == student:
                failures += result.failed_gates
    return Column(cells, dict(Counter(failures).most_common()))


def _cell(record: Record, policy: Policy, override: Override | None, comment: str | None) -> Cell:
    cell = _earned(record, policy) if record.results else Cell()
    if override:
        cell.score, cell.penalty, cell.overridden, cell.override_reason = (
            override.score,
            0,
            True,
            override.reason,
        )
    if cell.score is not None:
        cell.points = round(cell.score * policy.points, _DIGITS)
    cell.comment = comment
    return cell


def _earned(record: Record, policy: Policy) -> Cell:
    def merit(result: Result) -> tuple[bool, float, bool, int, bool, bool]:
        days = record.days_late(result)
        lost = penalty(days, policy.late) if days else 0
        worth = -1 if result.score is None else round(result.score * (1 - (lost or 0)), _DIGITS)
        passed = result.verdict == "pass"
        witnessed = passed and result.evidence in ("witnessed", "server")
        return (
            lost is not None,
            worth,
            bool(result.verdict),
            -days if lost is not None else 0,
            passed,
            witnessed,
        )

    # Of equals, the latest.
    (counts, worth, *_), place = max((merit(result), place) for place, result in enumerate(record.results))
    best = record.results[place]
    days = record.days_late(best)
    scored, passed = counts and best.score is not None, counts and best.verdict == "pass"
    passes = [one for one in record.results if one.verdict == "pass"]
    return Cell(
        score=worth if scored else None,
        verdict=best.verdict,
        evidence=best.evidence,
        late=days > 0,
        submission=best.submission,
        submissions=len(record.results),
        passed_late=bool(passes) and record.days_late(passes[0]) > 0,
        unresolved=not passed and record.results[-1].score is None,
        days_late=days,
        penalty=(penalty(days, policy.late) or 0) if scored and days else 0,
    )
