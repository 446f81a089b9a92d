"""Students by exercises: the one place where verdicts, marks, lateness, overrides and points make a grade."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from math import fsum
from typing import NamedTuple

from labhour_console.counting import Marked, Slot, counting_upload, marked
from labhour_core.course.lateness import penalty
from labhour_core.course.policy import Policy
from labhour_core.labs.rubric import Rubric
from labhour_store import Store
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Override
from labhour_store.work.results import Record, Result
from labhour_store.work.submissions import final_id

_DIGITS = 6
_SHARE_DIGITS = 12  # so that 20 of 30 points comes back as 20


@dataclass(frozen=True)
class ItemGrade:
    name: str
    points: float | None
    """None until it has a mark that stands."""
    out_of: float
    comment: str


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
    """Where there is a final run or items: the upload that they are for."""
    public_score: float | None = None
    """Where the lab has hidden tasks: the score on the others, before any penalty."""
    awaits_final: bool = False
    held: bool = False
    """Staff have not released the exercise's grades."""
    later_work: bool = False
    """Work was handed in after the override, which hides it."""
    items: Sequence[ItemGrade] = ()
    """Where the exercise has a rubric."""
    unmarked: int = 0
    automatic: float | None = None
    """Of the rubric's points for the gates or the agent, those earned, after any penalty."""
    automatic_out_of: float = 0
    items_penalty: float = 0
    """The points of the items that lateness took."""


@dataclass
class Cell(Standing):
    """With what only staff see."""

    override_reason: str | None = None

    def for_student(self) -> Standing:
        own = Standing(**{name: getattr(self, name) for name in Standing.__dataclass_fields__})
        return replace(own, score=None, points=None, items=(), unmarked=0) if self.held else own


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
    rubrics: Mapping[str, Rubric] = field(default_factory=dict)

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
        {exercise.id: exercise.rubric for exercise in exercises if exercise.rubric},
    )


def totals(store: Store, students: list[str], exercises: Sequence[Exercise]) -> dict[str, float]:
    """Each row's `total`, without its cells. Redis reads one exercise while another is worked out here."""
    with ThreadPoolExecutor(2) as pool:
        columns = list(pool.map(lambda exercise: _points(store, exercise, students), exercises))
    return {student: round(sum(row), _DIGITS) for student, *row in zip(students, *columns, strict=True)}


def _points(store: Store, exercise: Exercise, students: list[str]) -> list[float]:
    if exercise.rubric or exercise.has_final:
        return [cell.points or 0 for cell in column(store, exercise, students).values()]
    # Here only an override, the scores and their lateness decide, and few students differ in those.
    overrides, known, found = store.marks.overrides(exercise.id), dict[object, float](), []
    for record in store.results.of(exercise.id, students):
        override = overrides.get(record.student)
        alike = (override and override.score, *[(one.score, record.days_late(one)) for one in record.results])
        if alike not in known:
            known[alike] = _cell(Marked(record, None, []), exercise, override, None).points or 0
        found.append(known[alike])
    return found


def final_grade(store: Store, exercise: Exercise, student: str) -> Cell:
    return column(store, exercise, [student])[student]


def column(store: Store, exercise: Exercise, students: Sequence[str]) -> dict[str, Cell]:
    return _column(store, exercise, list(students)).cells


def _column(store: Store, exercise: Exercise, students: list[str]) -> Column:
    overrides, comments = store.marks.overrides(exercise.id), store.marks.comments(exercise.id, students)
    cells, failures, held = {}, list[str](), exercise.is_held
    for team in marked(store, exercise, students):
        record, student = team.record, team.record.student
        cells[student] = _cell(team, exercise, overrides.get(student), comments.get(student))
        cells[student].held = held
        for result in record.results:
            if result.failed_gates and result.author == student:
                failures += result.failed_gates
    return Column(cells, dict(Counter(failures).most_common()))


def without_override(team: Marked, exercise: Exercise) -> Cell:
    record, policy = team.record, exercise.policy
    cell = Cell() if not record.results else (_final if exercise.has_final else _earned)(record, policy)
    return _with_marks(cell, team, exercise.rubric, policy) if exercise.rubric else cell


def _cell(team: Marked, exercise: Exercise, override: Override | None, comment: str | None) -> Cell:
    record, policy, cell = team.record, exercise.policy, without_override(team, exercise)
    if override:
        cell.score, cell.penalty, cell.overridden = override.score, 0, True
        cell.override_reason = override.reason
        cell.later_work = bool(record.results) and record.results[-1].submitted_at > override.at
    if cell.score is not None:
        cell.points = round(cell.score * policy.points, _DIGITS)
    cell.comment = comment
    return cell


def _with_marks(automatic: Cell, team: Marked, rubric: Rubric, policy: Policy) -> Cell:
    """Each part loses what its own lateness costs: the items that of the counting upload."""
    days = team.record.days_late(team.counting) if team.counting else 0
    cell = replace(automatic, score=None, penalty=0, counting=team.upload or None)
    cell.items = tuple(_item_grade(slot) for slot in team.slots)
    cell.unmarked = sum(slot.points is None for slot in team.slots)
    if not rubric.automatic:
        cell.unresolved = cell.awaits_final = False
    elif automatic.score is not None:
        cell.automatic = round(automatic.score * rubric.automatic, _DIGITS)
    if team.counting:
        cell.days_late = max(days, automatic.days_late if rubric.automatic else 0)
        cell.late = cell.days_late > 0
    cell.automatic_out_of = rubric.automatic
    if cell.unmarked or team.is_too_late or (rubric.automatic and cell.automatic is None):
        return cell
    by_hand = fsum(slot.points or 0 for slot in team.slots)
    cell.items_penalty = round(by_hand * (penalty(days, policy.late) or 0), _DIGITS)
    cell.score = round(((cell.automatic or 0) + by_hand - cell.items_penalty) / rubric.total, _SHARE_DIGITS)
    cell.penalty = max(penalty(days, policy.late) or 0, automatic.penalty if rubric.automatic else 0)
    return cell


def _item_grade(slot: Slot) -> ItemGrade:
    comment = slot.mark.comment if slot.mark and slot.points is not None else ""
    return ItemGrade(slot.item.name, slot.points, slot.item.points, comment)


def _final(record: Record, policy: Policy) -> Cell:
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
    latest = next((one for one in record.results[::-1] if not (one.upload and one.upload.is_kept)), best)
    return Cell(
        score=worth if scored else None,
        verdict=best.verdict,
        evidence=best.evidence,
        public_score=best.upload.public_score if best.upload else None,
        late=days > 0,
        submission=best.submission,
        submissions=len(record.results),
        passed_late=bool(passes) and record.days_late(passes[0]) > 0,
        unresolved=not passed and latest.score is None,
        days_late=days,
        penalty=(penalty(days, policy.late) or 0) if scored and days else 0,
    )
