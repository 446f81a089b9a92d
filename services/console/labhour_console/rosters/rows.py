"""The rows under a header into students."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from labhour_console.rosters.columns import Columns, from_canvas, plain
from labhour_console.rosters.people import why_no_student
from labhour_console.rosters.tables import TOO_MANY, Line
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.limits import ROSTER_ROWS

_LEFT_OUT = "left out by you"
_CELL_CHARS = 200
_SECTIONS = 20
_KEYS = ("id", "login", "email")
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
    sections: tuple[str, ...] | None = None
    """None where the file does not say."""


@dataclass(frozen=True)
class Skipped:
    row: int
    text: str
    why: str

    @property
    def left_out(self) -> bool:
        return self.why == _LEFT_OUT


def read_rows(
    columns: Columns, lines: list[Line], leave_out: Collection[str] = ()
) -> tuple[list[RosterRow], list[Skipped]]:
    """The students, and the other rows. `leave_out` has ids, logins, emails, names or `row N`."""
    students, skipped = [], []
    canvas = from_canvas(columns.headers)
    unwanted, met = {text.strip().casefold() for text in leave_out}, set()
    for line in lines:
        cells = line.cells + [""] * (len(columns.headers) - len(line.cells))
        cell = {name: cells[place] for name, place in columns.places.items()}
        marks = {f"row {line.number}", _name(cell), *(_key(cell.get(name, "")) for name in _KEYS)}
        met |= (named := unwanted & {mark.casefold() for mark in marks if mark})
        why = "the headers again" if cells == columns.headers else why_no_student(cell, canvas)
        if why or named:
            skipped.append(Skipped(line.number, clip(", ".join(filter(None, cells)), 80), why or _LEFT_OUT))
        else:
            students.append(_student(columns, Line(line.number, cells), cell))
    if unmet := sorted(unwanted - met):
        raise Refusal("invalid_roster", f"No row is {clip(unmet[0], 60)!r}, so it cannot be left out.")
    if not students:
        raise Refusal("invalid_roster", f"The roster has no students under its headers in row {columns.row}.")
    if len(students) > ROSTER_ROWS:
        raise Refusal("invalid_roster", TOO_MANY)
    students = _in_sections(students, columns)
    _refuse_duplicates(students)
    return students, skipped


def _student(columns: Columns, line: Line, cell: dict[str, str]) -> RosterRow:
    def refusal(why: str) -> Refusal:
        return Refusal("invalid_roster", f"Row {line.number} {why}", row=line.number)

    cells = line.cells
    if any(cells[len(columns.headers) :]):
        raise refusal("has more cells than the header. Put quotation marks around a name with a comma.")
    identity = {header: cells[place] for header, place in columns.identity().items()}
    if any(
        len(text) > _CELL_CHARS
        for text in (*identity, *identity.values(), *cell.get("section", "").split(","))
    ):
        raise refusal(f"has a cell of over {_CELL_CHARS} characters. Shorten it.")

    number, login, email = (_key(cell.get(name, "")) for name in _KEYS)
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
    name = _name(cell) or student_id
    sections = (cell["section"],) if "section" in cell else None
    return RosterRow(student_id, name, email or None, login or None, identity, line.number, sections)


def _in_sections(students: list[RosterRow], columns: Columns) -> list[RosterRow]:
    """A student in several sections has them in one cell, or has a row for each."""
    if "section" not in columns.places:
        return students
    plural = plain(columns.headers[columns.places["section"]]).endswith(("s", "en", "i"))
    cells = {cell for student in students for cell in student.sections or ()}

    def parts(cell: str) -> list[str]:
        if plural:
            return re.split("[,;] *", cell)
        # Canvas writes "A, B, and C", but so may one section's name: it is a list if a part stands alone.
        listed = re.split(",? and |[,;] *", cell)
        return listed if cells.intersection(listed) - {""} else [cell]

    found: dict[object, RosterRow] = {}
    for student in students:
        sections = [part for cell in student.sections or () for part in parts(cell) if _key(part)]
        who: object = (student.id, student.name, student.email, student.login)
        if who in found and not set(sections) - set(found[who].sections or ()):
            who = student.row  # a plain repeat, which is refused
        first = found.get(who, replace(student, sections=()))
        found[who] = replace(first, sections=tuple(dict.fromkeys([*(first.sections or ()), *sections])))
        if len(found[who].sections or ()) > _SECTIONS:
            raise Refusal(
                "invalid_roster", f"Row {student.row} has over {_SECTIONS} sections.", row=student.row
            )
    return list(found.values())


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
    if first and first not in whole:  # Vorname and Name
        return f"{first} {whole}"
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
