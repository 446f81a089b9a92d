"""Reading and exporting grades."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labhour_console import exports
from labhour_console.course import Course
from labhour_console.exports import moodle
from labhour_console.gradebook import Cell, Gradebook, gradebook
from labhour_console.operations import operation
from labhour_console.operations.work import submissions as work
from labhour_core.course.rehearsal import is_simulated, real
from labhour_store.work.exercises import Exercise


@dataclass(frozen=True)
class GradeLine:
    id: str
    name: str
    simulated: bool
    cells: Mapping[str, Cell]
    sections: Sequence[str]
    total: float


@dataclass(frozen=True)
class Grades:
    exercises: Sequence[str]
    students: Sequence[GradeLine]
    failures_per_gate: Mapping[str, Mapping[str, int]]
    points: Mapping[str, float]


@dataclass(frozen=True)
class Export:
    format: str
    csv: str
    out_of: Mapping[str, float]
    """What a full score is written as, in each exercise."""
    left_out: Sequence[str]
    """The students whom Moodle could not find, and for whose rows it would reject the file."""


@dataclass(frozen=True)
class Workbook:
    xlsx: bytes

    def to_json(self) -> dict[str, str]:
        return {"xlsx": base64.b64encode(self.xlsx).decode()}


def chosen_exercises(course: Course, exercise: str) -> list[Exercise]:
    return [course.store.exercises.get(exercise)] if exercise else course.store.exercises.all()


@operation("staff")
def grades(course: Course, *, exercise: str = "", section: str = "") -> Grades:
    """A kept rehearsal is shown here, and in no export."""
    book = gradebook(course.store, course.narrowed(section).students(), chosen_exercises(course, exercise))
    lines = [
        GradeLine((one := row.student).id, one.name, is_simulated(one), row.cells, one.sections, row.total)
        for row in book.rows
    ]
    return Grades(book.exercises, lines, book.failures_per_gate, book.points)


@operation("staff")
def student_submissions(course: Course, *, exercise: str, student: str) -> list[work.Listed]:
    found = course.store.students.get(student)
    return work.submissions(course, found.id, course.store.exercises.get(exercise))


@operation("staff")
def export_grades(
    course: Course, *, format: str = "csv", exercise: str = "", section: str = "", percent: bool | None = None
) -> Export:
    """In points, but for Moodle, where a new grade item is out of 100. `percent` chooses either way."""
    for_moodle = format == "moodle"
    book = _exported(course, exercise, section, for_moodle if percent is None else percent)
    left_out = left_out_for_moodle(course, section=section) if for_moodle else []
    return Export(format, exports.export_grades(format, book), book.points, left_out)


@operation("staff")
def left_out_for_moodle(course: Course, *, section: str = "") -> list[str]:
    students = real(course.narrowed(section).students())
    return [f"{one.name} ({one.id})" for one in moodle.left_out(students)]


@operation("staff")
def export_workbook(
    course: Course, *, exercise: str = "", section: str = "", percent: bool = False
) -> Workbook:
    return Workbook(exports.workbook(_exported(course, exercise, section, percent)))


def _exported(course: Course, exercise: str, section: str, percent: bool) -> Gradebook:
    students = real(course.narrowed(section).students())
    exercises = real(chosen_exercises(course, exercise))
    return gradebook(course.store, students, exercises, out_of=100 if percent else None)
