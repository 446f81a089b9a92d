"""Plain CSV: the scores, then what stands behind each."""

from collections.abc import Iterator

from labhour_console.exports.sheet import Record, scores
from labhour_console.gradebook import Cell, Gradebook

_DETAILS = ("verdict", "evidence", "late")


def records(book: Gradebook) -> Iterator[Record]:
    details = [f"{exercise} {detail}" for exercise in book.exercises for detail in _DETAILS]
    yield ["id", "name", "email", *book.exercises, *details]
    for row in book.rows:
        behind = [text for exercise in book.exercises for text in _behind(row.cells[exercise])]
        yield [row.student.id, row.student.name, row.student.email, *scores(book, row), *behind]


def _behind(cell: Cell) -> Record:
    return cell.verdict, cell.evidence, ("yes" if cell.late else "no") if cell.submissions else None
