"""Canvas's gradebook import, which reads the identity columns by position, up to Section."""

from collections.abc import Iterator

from labhour_console.exports.sheet import Record, institution_id, scores
from labhour_console.gradebook import Gradebook, Row
from labhour_console.rosters.columns import from_canvas, plain

_OPTIONAL = ("Integration ID", "Root Account")


def records(book: Gradebook) -> Iterator[Record]:
    identities = [_identity(row) for row in book.rows]
    present = {header for identity in identities for header in identity}
    split = bool(identities) and all("lastname" in identity for identity in identities)
    headers = [
        *(["LastName", "FirstName"] if split else ["Student"]),
        "ID",
        *(["SIS User ID"] if "sisuserid" in present else []),
        "SIS Login ID",
        *(header for header in _OPTIONAL if plain(header) in present),
        "Section",
    ]
    yield [*headers, *book.exercises]
    yield ["Points Possible", *[""] * (len(headers) - 1), *book.points.values()]
    for row, identity in zip(book.rows, identities, strict=True):
        yield [*(identity.get(plain(header)) for header in headers), *scores(book, row)]


def _identity(row: Row) -> dict[str, str]:
    """The cells that came from Canvas, or the nearest to them for a student who came another way."""
    student = row.student
    if from_canvas(list(student.identity)):
        return {"student": student.name} | {plain(name): cell for name, cell in student.identity.items()}
    known = {"sisuserid": institution_id(student), "sisloginid": student.login or student.email}
    return {"student": student.name} | {name: cell for name, cell in known.items() if cell}
