"""Moodle's grade import, which finds each student by one column that the teacher picks."""

from collections.abc import Iterator

from labhour_console.exports.sheet import Record, institution_id, scores
from labhour_console.gradebook import Gradebook, Row
from labhour_console.rosters.columns import meaning, plain


def records(book: Gradebook) -> Iterator[Record]:
    identities = [_identity(row) for row in book.rows]
    headers = [
        header
        for header in ("First name", "Last name", "ID number", "Username", "Email address")
        if not identities or any(identity[header] for identity in identities)
    ]
    surname = any(plain(header) == "surname" for row in book.rows for header in row.student.identity)
    yield [*("Surname" if surname and name == "Last name" else name for name in headers), *book.exercises]
    for row, identity in zip(book.rows, identities, strict=True):
        yield [*(identity[header] for header in headers), *scores(book, row)]


def _identity(row: Row) -> dict[str, str | None]:
    student = row.student
    imported = {meaning(header): cell for header, cell in student.identity.items()}
    first, _, last = student.name.partition(" ")
    if "first" in imported and "last" in imported:
        first, last = imported["first"], imported["last"]
    return {
        "First name": first,
        "Last name": last,
        "ID number": institution_id(row),
        "Username": student.login,
        "Email address": student.email,
    }
