"""Plain CSV: the scores, then what stands behind each."""

from collections.abc import Iterator

from labhour_console.exports.sheet import Record, scores
from labhour_console.gradebook import Cell, Gradebook
from labhour_core.labs.rubric import Rubric

_DETAILS = ("verdict", "evidence", "late")


def records(book: Gradebook) -> Iterator[Record]:
    details = [f"{exercise} {detail}" for exercise in book.exercises for detail in _DETAILS]
    yield ["id", "name", "email", *book.exercises, *details, *_item_headers(book)]
    for row in book.rows:
        behind = [text for exercise in book.exercises for text in _behind(row.cells[exercise])]
        behind += [one for name, rubric in book.rubrics.items() for one in _items(row.cells[name], rubric)]
        yield [row.student.id, row.student.name, row.student.email, *scores(book, row), *behind]


def _behind(cell: Cell) -> Record:
    return cell.verdict, cell.evidence, ("yes" if cell.late else "no") if cell.submissions else None


def _item_headers(book: Gradebook) -> Iterator[str]:
    for exercise, rubric in book.rubrics.items():
        yield from [f"{exercise} automatic"] * bool(rubric.automatic)
        yield from (f"{exercise} {item.name}{end}" for item in rubric.items for end in ("", " comment"))


def _items(cell: Cell, rubric: Rubric) -> Record:
    marks = [one for item in cell.items for one in (item.points, item.comment)]
    return [cell.automatic, *marks] if rubric.automatic else marks
