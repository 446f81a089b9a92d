"""Enrolling students, and their keys. A key is shown once, when it is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import StringConstraints

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.rosters import RosterRow, read_roster
from labhour_console.rosters.columns import merged_identity
from labhour_core.errors import Refusal
from labhour_core.limits import ROSTER_ROWS
from labhour_store.keys import SIMULATED
from labhour_store.students import Student

Cell = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^\P{Cc}*$")]
Filled = Annotated[Cell, StringConstraints(min_length=1)]


@dataclass(frozen=True)
class Slip:
    id: str
    name: str
    email: str | None
    key: str | None
    """None unless it was just made."""


@dataclass(frozen=True)
class Enrolled:
    id: str
    name: str
    email: str | None
    connected: bool
    revoked: bool
    simulated: bool


@operation("instructor")
def import_roster(course: Course, data: bytes) -> list[Slip]:
    rows = read_roster(data)
    return [_slip(*one) for one in course.store.students.enrol(lambda enrolled: _merged(enrolled, rows))]


@operation("instructor")
def add_student(course: Course, *, id: Filled, name: Filled, email: Cell = "") -> Slip:
    def merge(enrolled: list[Student]) -> list[Student]:
        [student] = _merged(enrolled, [RosterRow(id, name, email or None, None, {}, 1)])
        for other in enrolled:
            if other.id == student.id:
                raise Refusal("duplicate_id", f"{other.name} ({other.id}) already has that id or email.", 409)
        return [student]

    return _slip(*course.store.students.enrol(merge)[0])


@operation("staff")
def list_students(course: Course) -> list[Enrolled]:
    connected, with_keys = course.store.students.connected(), course.store.students.with_keys()
    return [
        Enrolled(one.id, one.name, one.email, one.id in connected, one.id not in with_keys, one.simulated)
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
    return _slip(found, None)


def _slip(student: Student, key: str | None) -> Slip:
    return Slip(student.id, student.name, student.email, key)


def _marks(who: Student | RosterRow) -> set[tuple[str, str]]:
    named = {"id": who.id, "login": who.login, "email": who.email}
    return {(kind, value if kind == "id" else value.casefold()) for kind, value in named.items() if value}


def _merged(enrolled: Sequence[Student], rows: Sequence[RosterRow]) -> list[Student]:
    """A row is an enrolled student if its id, login or email is theirs. That student keeps id and key."""
    known = {mark: student for student in enrolled for mark in _marks(student)}
    merged: dict[str, tuple[int, Student]] = {}
    for row in rows:
        matches = {known[mark].id: known[mark] for mark in _marks(row) if mark in known}
        if row.id.startswith(SIMULATED):
            raise Refusal(
                "invalid_roster", f"Row {row.row}: ids that begin with {SIMULATED} are a rehearsal's."
            )
        if len(matches) > 1:
            message = f"Row {row.row} matches several enrolled students: {', '.join(sorted(matches))}."
            raise Refusal("duplicate_id", message, row=row.row)
        old = next(iter(matches.values()), Student(row.id, row.name))
        if old.id in merged:
            message = f"Rows {merged[old.id][0]} and {row.row} both match the enrolled student {old.id}."
            raise Refusal("duplicate_id", message, row=row.row)
        identity = merged_identity(old.identity, row.identity)
        new = Student(old.id, row.name, row.email or old.email, row.login or old.login, identity)
        merged[old.id] = (row.row, new)
    if len(merged.keys() | {student.id for student in enrolled}) > ROSTER_ROWS:
        raise Refusal("invalid_roster", f"A class can have at most {ROSTER_ROWS} students.")
    return [student for _, student in merged.values()]
