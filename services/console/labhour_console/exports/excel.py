"""A workbook for Excel. Unlike CSV it has no code page or separator to guess, and keeps an id's zeros."""

import io
from typing import Any

from labhour_console.exports import plain
from labhour_console.exports.sheet import Record, scores
from labhour_console.gradebook import Gradebook
from labhour_core.inputs.text import printable


def workbook(book: Gradebook) -> bytes:
    from openpyxl import Workbook  # slow to import, and seldom needed

    grades: list[Record] = [
        ["id", "name", "email", "sections", *book.exercises, "total"],
        [None, "Points possible", None, None, *book.points.values(), sum(book.points.values())],
    ]
    comments: list[Record] = [["id", "name", "exercise", "comment"]]
    for row in book.rows:
        one = row.student
        grades.append([one.id, one.name, one.email, ", ".join(one.sections), *scores(book, row), row.total])
        comments += [
            [one.id, one.name, name, cell.comment] for name, cell in row.cells.items() if cell.comment
        ]
    made, file = Workbook(write_only=True), io.BytesIO()
    for title, records in (("Grades", grades), ("Details", plain.records(book)), ("Comments", comments)):
        sheet = made.create_sheet(title)
        sheet.freeze_panes = "C2"
        sheet.column_dimensions["B"].width = sheet.column_dimensions["C"].width = 28
        for record in records:
            sheet.append([_text(sheet, value) if isinstance(value, str) else value for value in record])
    made.save(file)
    return file.getvalue()


def _text(sheet: Any, value: str) -> Any:
    """Typed as text, since openpyxl would make a formula of whatever begins with `=`."""
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, printable(value))
    cell.data_type = "s"
    return cell
