"""Moodle's grade import, which finds each student by one column that the teacher picks.

One row in which that column is empty makes it reject the whole file. So a column that could be picked is
either full or absent.
"""

from collections.abc import Callable, Iterator, Sequence

from labhour_console.exports.sheet import Record, institution_id, scores
from labhour_console.gradebook import Gradebook
from labhour_console.rosters.columns import meaning, plain
from labhour_store.people.students import Student

_FOUND_BY: dict[str, Callable[[Student], str | None]] = {
    "ID number": institution_id,
    "Username": lambda student: student.login,
    "Email address": lambda student: student.email,
}


def records(book: Gradebook) -> Iterator[Record]:
    absent = {student.id for student in left_out([row.student for row in book.rows])}
    rows = [row for row in book.rows if row.student.id not in absent]
    full = {header: cell for header, cell in _FOUND_BY.items() if all(cell(row.student) for row in rows)}
    surname = any(plain(header) == "surname" for row in rows for header in row.student.identity)
    yield ["First name", "Surname" if surname else "Last name", *full, *book.exercises]
    for row in rows:
        yield [*_names(row.student), *(cell(row.student) for cell in full.values()), *scores(book, row)]


def left_out(students: Sequence[Student]) -> list[Student]:
    """Those whom Moodle could not find by the column that finds the others.

    Every account there has an email. An id is sure to be its ID number only if a roster called it that.
    """
    no_email = [one for one in students if not one.email]
    if not no_email or all(one.login for one in students) or all(map(_has_moodles_number, students)):
        return []
    if 2 * len(no_email) <= len(students):
        return no_email
    return min(([one for one in students if not cell(one)] for cell in _FOUND_BY.values()), key=len)


def _has_moodles_number(student: Student) -> bool:
    return any(cell == student.id and plain(name) == "idnumber" for name, cell in student.identity.items())


def _names(student: Student) -> tuple[str, str]:
    imported = {meaning(header): cell for header, cell in student.identity.items()}
    if "first" in imported and "last" in imported:
        return imported["first"], imported["last"]
    first, _, last = student.name.partition(" ")
    return first, last
