"""Overrides and comments, one at a time or from a spreadsheet."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, StringConstraints

from labhour_console.course import Course
from labhour_console.marksheet import read_marks
from labhour_console.operations import Reason, Remark, operation
from labhour_core.limits import COMMENT_CHARS
from labhour_store.work.marks import Comment, Override

Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=COMMENT_CHARS)]


@dataclass(frozen=True)
class Overridden:
    exercise: str
    student: str
    score: float | None


@dataclass(frozen=True)
class Commented:
    exercise: str
    student: str
    comment: str


@dataclass(frozen=True)
class ImportedMarks:
    overrides: list[Overridden]
    comments: list[Commented]
    saved: bool


@operation("staff")
def override(
    course: Course, *, exercise: str, student: str, score: Score | None, reason: Reason
) -> Overridden:
    """For this student alone, not a partner, and with no late penalty. A score of None removes it."""
    who = course.store.exercises.get(exercise).id, course.store.students.get(student).id
    course.store.marks.write([Override(*who, score, reason)])
    return Overridden(exercise, student, score)


@operation("staff")
def comment(course: Course, *, exercise: str, student: str, text: Text) -> Commented:
    """The student sees it beside their grade. It replaces an earlier one, and empty removes it."""
    who = course.store.exercises.get(exercise).id, course.store.students.get(student).id
    course.store.marks.write([Comment(*who, text := text.replace("\r\n", "\n"))])
    return Commented(exercise, student, text)


@operation("staff")
def import_marks(
    course: Course, data: bytes, *, exercise: str = "", reason: Remark = "", dry_run: bool = False
) -> ImportedMarks:
    """All of a file's rows or none. `exercise` and `reason` are for rows that give none of their own."""
    exercises = course.store.exercises
    default = exercises.get(exercise).id if exercise else ""
    marks = read_marks(data, course.students(), exercises.all(), default, reason)
    if not dry_run:
        course.store.marks.write(marks)
    return ImportedMarks(
        [Overridden(one.exercise, one.student, one.score) for one in marks if isinstance(one, Override)],
        [Commented(*one) for one in marks if isinstance(one, Comment)],
        not dry_run,
    )
