"""The rows under a header into students."""

import re
from dataclasses import dataclass

from labhour_console.rosters.columns import Columns, from_canvas, plain
from labhour_console.rosters.tables import TOO_MANY, Line
from labhour_core.errors import Refusal
from labhour_core.limits import ROSTER_ROWS

_CELL_CHARS = 200
_STAFF = re.compile(
    r"\b(instructor|teacher|professor|lecturer|faculty|staff|ta|assistant|tutor|reader|grader|designer"
    r"|builder|creator|observer|manager|admin|administrator)(enrollment)?\b",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"jr\.?|sr\.?|ii|iii|iv|ph\.?d\.?|m\.?d\.?|esq\.?", re.IGNORECASE)
_NAME_PART = re.compile(r"(?:[^\W\d_]|[ .'\u2019-])+")
_NO_VALUE = ("-", "n/a", "#n/a", "null")


@dataclass(frozen=True)
class RosterRow:
    id: str
    name: str
    email: str | None
    login: str | None
    identity: dict[str, str]
    """The cells that name the student, under the file's own headers and in its order."""
    row: int


def read_rows(columns: Columns, lines: list[Line]) -> list[RosterRow]:
    students = [student for line in lines if (student := _student(columns, line))]
    if not students:
        raise Refusal("invalid_roster", f"The roster has no students under its headers in row {columns.row}.")
    if len(students) > ROSTER_ROWS:
        raise Refusal("invalid_roster", TOO_MANY)
    _refuse_duplicates(students)
    return students


def _student(columns: Columns, line: Line) -> RosterRow | None:
    def refusal(why: str) -> Refusal:
        return Refusal("invalid_roster", f"Row {line.number} {why}", row=line.number)

    cells = line.cells + [""] * (len(columns.headers) - len(line.cells))
    cell = {name: cells[place] for name, place in columns.places.items()}
    if cells == columns.headers or _is_no_student(cell, from_canvas(columns.headers)):
        return None
    if any(cells[len(columns.headers) :]):
        raise refusal("has more cells than the header. Put quotation marks around a name with a comma.")
    identity = {columns.headers[place]: cells[place] for place in columns.identity()}
    if any(len(text) > _CELL_CHARS for text in (*identity, *identity.values())):
        raise refusal(f"has a cell of over {_CELL_CHARS} characters. Shorten it.")

    number, login, email = (_key(cell.get(name, "")) for name in ("id", "login", "email"))
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", number, re.IGNORECASE):
        raise refusal(f"has the id {number}, which a spreadsheet has rounded. Export the roster again.")
    if email and "@" not in email:
        raise refusal(f"has {email!r} for an email. Mend it or leave the cell empty.")
    student_id = number or login or email or cell.get("canvas_id")
    if not student_id:
        raise refusal("has no id, login or email. Fill one in or remove the row.")
    if not student_id.isprintable():
        raise refusal("has a control character in its id. Type the id again.")
    email = email or (login if "@" in login else "")
    return RosterRow(
        student_id, _name(cell) or student_id, email or None, login or None, identity, line.number
    )


def _is_no_student(cell: dict[str, str], canvas: bool) -> bool:
    names = plain("".join(cell.get(part, "") for part in ("name", "last", "first")))
    roles = re.split("[,;]", cell.get("role", ""))
    return (
        not any(cell.values())
        or names == "pointspossible"
        or (canvas and names in ("studenttest", "teststudent"))
        or all(_STAFF.search(role) for role in roles)
    )


def _key(text: str) -> str:
    """Without Brightspace's #, or what spreadsheets put around digits to keep them as text."""
    if text.casefold() in _NO_VALUE:
        return ""
    digits = re.fullmatch(r"""="(\d+)"|'(\d+)|(\d+)\.0""", text)
    return digits[digits.lastindex or 0] if digits else text.removeprefix("#")


def _name(cell: dict[str, str]) -> str:
    first, last, whole = (cell.get(part, "") for part in ("first", "last", "name"))
    if (first and last) or not whole:
        return f"{first} {last}".strip()
    if last and last not in whole:  # the headers Name and Surname
        return f"{whole} {last}"
    parts = [part.strip() for part in whole.split(",")]
    names = [part for part in parts if not _SUFFIX.fullmatch(part)]
    if len(names) != 2 or not ("canvas_id" in cell or all(map(_NAME_PART.fullmatch, names))):
        return whole
    return ", ".join([f"{names[1]} {names[0]}".strip(), *(part for part in parts if part not in names)])


def _refuse_duplicates(students: list[RosterRow]) -> None:
    """Each of the three finds a student again on the next import, so each must be one student's alone."""
    seen: dict[tuple[str, str], int] = {}
    for student in students:
        for kind, value in (("id", student.id), ("login", student.login), ("email", student.email)):
            if value and (first := seen.setdefault((kind, value.casefold()), student.row)) != student.row:
                message = f"Row {student.row} repeats the {kind} {value} of row {first}. Remove or mend one."
                raise Refusal("duplicate_id", message, row=student.row)
