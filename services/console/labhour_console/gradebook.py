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
from labhour_store.work.submissions import final_id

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
    counting: str | None = None
    """Where there is a final run: the upload that it is for."""
    public_score: float | None = None
    """Where the lab has hidden tasks: the score on the others, before any penalty."""
    awaits_final: bool = False
    held: bool = False
    """Staff have not released the exercise's grades."""
    later_work: bool = False
    """Work was handed in after the override, which hides it."""


@dataclass
class Cell(Standing):
    """With what only staff see."""

    override_reason: str | None = None

    def for_student(self) -> Standing:
        own = Standing(**{name: getattr(self, name) for name in Standing.__dataclass_fields__})
        return replace(own, score=None, points=None) if self.held else own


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
    cells, failures, held = {}, list[str](), exercise.is_held
    for record in store.results.of(exercise.id, students):
        student = record.student
        cells[student] = _cell(record, exercise, overrides.get(student), comments.get(student))
        cells[student].held = held
        for result in record.results:
            if result.failed_gates and result.author == student:
                failures += result.failed_gates
    return Column(cells, dict(Counter(failures).most_common()))


def _cell(record: Record, exercise: Exercise, override: Override | None, comment: str | None) -> Cell:
    policy = exercise.policy
    cell = Cell() if not record.results else (of_the_final if exercise.has_final else _earned)(record, policy)
    if override:
        cell.score, cell.penalty, cell.overridden = override.score, 0, True
        cell.override_reason = override.reason
        cell.later_work = bool(record.results) and record.results[-1].submitted_at > override.at
    if cell.score is not None:
        cell.points = round(cell.score * policy.points, _DIGITS)
    cell.comment = comment
    return cell


def counting_upload(record: Record, policy: Policy) -> Result | None:
    """The one that the team named. Else its latest that was on time, and else its latest in the late days."""
    uploads = [one for one in record.results if one.upload and record.days_late(one) <= policy.late.days]
    chosen = [one for one in uploads if one.submission == record.chosen]
    on_time = [one for one in uploads if not record.days_late(one)]
    return (chosen or on_time or uploads)[-1] if uploads else None


def of_the_final(record: Record, policy: Policy) -> Cell:
    counting = counting_upload(record, policy)
    if counting is None or counting.upload is None:
        return Cell(
            submissions=len(record.results), late=record.days_late(record.results[-1]) > 0, awaits_final=True
        )
    upload, days = counting.upload, record.days_late(counting)
    lost = 0 if upload.final_score is None else penalty(days, policy.late) or 0
    return Cell(
        score=None if upload.final_score is None else round(upload.final_score * (1 - lost), _DIGITS),
        verdict=upload.final_verdict,
        evidence="server" if upload.final_verdict else None,
        late=days > 0,
        submission=final_id(counting.submission) if upload.has_final else None,
        submissions=len(record.results),
        unresolved=upload.has_final and upload.final_score is None,
        days_late=days,
        penalty=lost,
        counting=counting.submission,
        public_score=upload.public_score,
        awaits_final=upload.final_verdict is None,
    )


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
        public_score=best.upload.public_score if best.upload else None,
        late=days > 0,
        submission=best.submission,
        submissions=len(record.results),
        passed_late=bool(passes) and record.days_late(passes[0]) > 0,
        unresolved=not passed and record.results[-1].score is None,
        days_late=days,
        penalty=(penalty(days, policy.late) or 0) if scored and days else 0,
    )
