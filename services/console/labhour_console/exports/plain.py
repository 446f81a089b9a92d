"""Plain CSV: the scores, then what stands behind each."""

from collections.abc import Iterator

from labhour_console.exports.sheet import Record, scores
from labhour_console.gradebook import Gradebook

_DETAILS = ("verdict", "evidence")


def records(book: Gradebook) -> Iterator[Record]:
    details = [(exercise, detail) for exercise in book.exercises for detail in _DETAILS]
    yield ["id", "name", "email", *book.exercises, *(f"{exercise} {detail}" for exercise, detail in details)]
    for row in book.rows:
        behind = [getattr(row.cells[name], detail) if name in row.cells else None for name, detail in details]
        yield [row.student.id, row.student.name, row.student.email, *scores(book, row), *behind]
