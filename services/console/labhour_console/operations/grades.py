"""Reading, overriding and exporting grades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from labhour_console import exports
from labhour_console.course import Course
from labhour_console.gradebook import Cell, failures_per_gate, gradebook
from labhour_console.operations import Reason, operation, work

Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


@dataclass(frozen=True)
class Line:
    id: str
    name: str
    simulated: bool
    cells: Mapping[str, Cell]


@dataclass(frozen=True)
class Grades:
    exercises: Sequence[str]
    students: Sequence[Line]
    failures_per_gate: Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class Export:
    format: str
    csv: str


@dataclass(frozen=True)
class Overridden:
    exercise: str
    student: str
    score: float | None


@operation("staff")
def grades(course: Course, *, exercise: str = "") -> Grades:
    """A kept rehearsal is shown here, and in no export."""
    store, ids = course.store, course.student_ids()
    book = gradebook(store, course.students(), simulated=True, only=exercise)
    return Grades(
        book.exercises,
        [Line(row.student.id, row.student.name, row.student.simulated, row.cells) for row in book.rows],
        {name: dict(failures_per_gate(store, store.exercises.get(name), ids)) for name in book.exercises},
    )


@operation("staff")
def student_submissions(course: Course, *, exercise: str, student: str) -> list[work.Listed]:
    found = course.store.students.get(student)
    return work.submissions(course, found.id, course.store.exercises.get(exercise))


@operation("staff")
def export_grades(course: Course, *, format: str = "csv", exercise: str = "") -> Export:
    book = gradebook(course.store, course.students(), only=exercise)
    return Export(format, exports.export_grades(format, book))


@operation("staff")
def override(
    course: Course, *, exercise: str, student: str, score: Score | None, reason: Reason
) -> Overridden:
    """For this student alone, not a partner. A score of None removes the override."""
    who = course.store.exercises.get(exercise).id, course.store.students.get(student).id
    course.store.submissions.override(*who, score, reason)
    return Overridden(exercise, student, score)
