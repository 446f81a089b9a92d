"""Writing CSV that a spreadsheet will not run and a terminal will not obey."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from labhour_console.gradebook import Gradebook, Row
from labhour_console.rosters.columns import meaning
from labhour_core.inputs.text import printable
from labhour_store.people.students import Student

Record = Sequence[str | float | None]

# Where the list separator is a semicolon, a spreadsheet starts a new cell there, quoted or not.
_FORMULA = re.compile(r"""(^|[;\t\n])(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])""")


def write(records: Iterable[Record]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(inert, record) for record in records)
    return out.getvalue()


def scores(book: Gradebook, row: Row) -> list[float | None]:
    return [row.cells[exercise].points for exercise in book.exercises]


def institution_id(student: Student) -> str:
    """Empty where the roster had none, and a login or an email stands in for it."""
    imported = any(
        meaning(header) == "id" and cell == student.id for header, cell in student.identity.items()
    )
    return student.id if imported or student.id not in (student.login, student.email) else ""


def inert(value: str | float | None) -> str:
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", printable(value))
    return "" if value is None else f"{round(value, 4):g}"
