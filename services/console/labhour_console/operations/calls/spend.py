"""What live models have cost, and the cap on the whole course."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator

from labhour_console.course import Course
from labhour_console.exports.sheet import Record, write
from labhour_console.operations import Remark, operation
from labhour_console.operations.calls.alerts import budget_warnings
from labhour_core.course.policy import Cap, require_prices
from labhour_core.models.money import NANO, read_dollars
from labhour_store.calls.spending import Bill

Dollars = Annotated[float, BeforeValidator(read_dollars)]

_EARLIER = "(not recorded)"


@dataclass(frozen=True)
class Sum:
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    dollars: float | None
    """Of the calls that had a price. None where there were tokens and none of them had one."""
    unpriced_tokens: int
    upper_bound_dollars: float
    """The part of `dollars` for calls that gave no usage, and may have cost less."""


@dataclass(frozen=True)
class SpendLine(Sum):
    id: str
    name: str = ""
    cap_dollars: float | None = None


@dataclass(frozen=True)
class SpendPart(Sum):
    exercise: str
    model: str


@dataclass(frozen=True)
class CourseCap:
    spent_dollars: float
    cap_dollars: float | None


@dataclass(frozen=True)
class Spend:
    course: CourseCap
    total: Sum
    exercises: list[SpendLine]
    models: list[SpendLine]
    students: list[SpendLine]
    """The dearest first."""
    parts: list[SpendPart]
    warnings: list[str]


@dataclass(frozen=True)
class Exported:
    csv: str


def sum_of(bills: Sequence[Bill]) -> Sum:
    calls, taken_in, given_out, cached, money, unpriced, bound = (
        (sum(column) for column in zip(*(bill[3:] for bill in bills), strict=True)) if bills else [0] * 7
    )
    priced = sum(
        bill.input_tokens + bill.output_tokens - bill.unpriced_tokens for bill in bills if bill.model
    )
    dollars = None if unpriced and not (priced or money) else money / NANO
    return Sum(calls, taken_in, given_out, cached, dollars, unpriced, bound / NANO)


@operation("staff of every section")
def spend(course: Course, *, exercise: str = "") -> Spend:
    """By exercise, model and student: for one exercise, or for the whole course."""
    bills = _bills(course, exercise)
    caps = {one.id: one.policy.class_dollars for one in course.store.exercises.all()}
    names = {one.id: one.name for one in course.students()}
    students = [
        SpendLine(**vars(total), id=id, name=names[id]) for id, total in _by(bills, lambda b: b.student)
    ]
    return Spend(
        course=_course_cap(course),
        total=sum_of(bills),
        exercises=[
            SpendLine(**vars(total), id=id, cap_dollars=_number(caps.get(id, "none")))
            for id, total in _by(bills, lambda bill: bill.exercise)
        ],
        models=[SpendLine(**vars(total), id=id) for id, total in _by(bills, _model)],
        students=sorted(students, key=lambda line: (-(line.dollars or 0), -line.unpriced_tokens)),
        parts=[
            SpendPart(**vars(total), exercise=id, model=model)
            for id, own in _grouped(bills, lambda bill: bill.exercise).items()
            for model, total in _by(own, _model)
        ],
        warnings=budget_warnings(course),
    )


@operation("staff of every section")
def export_spend(course: Course, *, exercise: str = "") -> Exported:
    """A row for each exercise, student and model."""
    names = {one.id: one.name for one in course.students()}
    counts = ("calls", "input_tokens", "output_tokens", "cached_tokens", "unpriced_tokens")
    records: list[Record] = [
        ["exercise", "student", "name", "model", *counts, "dollars", "upper_bound_dollars"]
    ]
    for bill in _bills(course, exercise):
        total = sum_of([bill])
        figures = [str(getattr(bill, count)) for count in counts]
        cost = [
            "unpriced" if total.dollars is None else _exact(total.dollars),
            _exact(total.upper_bound_dollars),
        ]
        records.append([bill.exercise, bill.student, names[bill.student], _model(bill), *figures, *cost])
    return Exported(write(records))


@operation("instructor")
def cap_course(course: Course, *, dollars: Cap, reason: Remark = "") -> CourseCap:
    """One cap over all exercises, counting what has been spent already. `none` lifts it."""
    if dollars != "none":
        require_prices(course.settings.offer.models, "model_unpriced")
    course.store.spending.cap_course(_number(dollars), reason)
    return _course_cap(course)


def _exact(dollars: float) -> str:
    return f"{dollars:.9f}".rstrip("0").rstrip(".")


def _number(cap: float | Literal["none"]) -> float | None:
    return None if cap == "none" else cap


def _course_cap(course: Course) -> CourseCap:
    spent, cap = course.store.spending.course()
    return CourseCap(spent / NANO, None if cap is None else cap / NANO)


def _bills(course: Course, exercise: str) -> list[Bill]:
    store, students = course.store, course.student_ids()
    ids = [store.exercises.get(exercise).id] if exercise else [one.id for one in store.exercises.all()]
    drawn_on = [id for id, spent in store.spending.exercises(ids).items() if any(spent)]
    return [bill for id in drawn_on for bill in store.spending.bills(id, students)]


def _model(bill: Bill) -> str:
    return bill.model or _EARLIER


def _grouped(bills: Iterable[Bill], by: Callable[[Bill], str]) -> dict[str, list[Bill]]:
    groups: dict[str, list[Bill]] = {}
    for bill in bills:
        groups.setdefault(by(bill), []).append(bill)
    return groups


def _by(bills: Iterable[Bill], by: Callable[[Bill], str]) -> list[tuple[str, Sum]]:
    return [(name, sum_of(group)) for name, group in _grouped(bills, by).items()]
