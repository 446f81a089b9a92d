"""Enrolling students, and their keys. A key is shown once, when it is made."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import StringConstraints

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.rosters import Choices, RosterRow, read_roster
from labhour_console.rosters.merge import merged
from labhour_core.course.rehearsal import is_simulated
from labhour_core.errors import Refusal
from labhour_store.people.students import Student

Cell = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^\P{Cc}*$")]
Filled = Annotated[Cell, StringConstraints(min_length=1)]


@dataclass(frozen=True)
class Slip:
    id: str
    name: str
    email: str | None
    key: str | None
    """None unless it was just made."""
    revoked: bool = False


@dataclass(frozen=True)
class Enrolled:
    id: str
    name: str
    email: str | None
    connected: bool
    revoked: bool
    simulated: bool
    sections: tuple[str, ...]


@operation("instructor")
def import_roster(course: Course, data: bytes, choices: Choices | None = None) -> list[Slip]:
    """A student who was revoked stays revoked."""
    rows = read_roster(data, choices)
    saved = course.store.students.enrol(lambda enrolled: merged(enrolled, rows))
    with_keys = course.store.students.with_keys()
    return [_slip(student, key, student.id not in with_keys) for student, key in saved]


@operation("instructor")
def add_student(course: Course, *, id: Filled, name: Filled, email: Cell = "", section: str = "") -> Slip:
    sections = (course.section_named(section),) if section else None

    def merge(enrolled: list[Student]) -> list[Student]:
        [student] = merged(enrolled, [RosterRow(id, name, email or None, None, {}, 1, sections)])
        for other in enrolled:
            if other.id == student.id:
                raise Refusal("duplicate_id", f"{other.name} ({other.id}) already has that id or email.", 409)
        return [student]

    return _slip(*course.store.students.enrol(merge)[0])


@operation("staff")
def list_students(course: Course) -> list[Enrolled]:
    connected, with_keys = course.store.students.connected(), course.store.students.with_keys()
    return [
        Enrolled(
            one.id,
            one.name,
            one.email,
            one.id in connected,
            one.id not in with_keys,
            is_simulated(one),
            one.sections,
        )
        for one in course.students()
    ]


@operation("instructor")
def reissue(course: Course, *, students: list[str], reason: Remark = "") -> list[Slip]:
    chosen = [course.store.students.get(student) for student in dict.fromkeys(students)]
    keys = course.store.students.reissue([student.id for student in chosen], reason)
    return [_slip(student, keys[student.id]) for student in chosen]


@operation("instructor")
def reissue_unconnected(course: Course, *, reason: Remark = "") -> list[Slip]:
    """For lost slips. A revoked student stays revoked."""
    keys = course.store.students.reissue_unconnected(reason)
    return [_slip(student, keys[student.id]) for student in course.store.students.some(list(keys))]


@operation("instructor")
def revoke(course: Course, *, student: str, reason: Remark = "") -> Slip:
    found = course.store.students.get(student)
    course.store.students.revoke(found.id, reason)
    return _slip(found, None, revoked=True)


def _slip(student: Student, key: str | None, revoked: bool = False) -> Slip:
    return Slip(student.id, student.name, student.email, key, revoked)
