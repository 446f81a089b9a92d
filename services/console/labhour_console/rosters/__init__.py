"""Reading a roster as a course system or a spreadsheet saves it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from labhour_console.rosters.columns import TITLE_ROWS, Columns, from_canvas, header_fault, plain, read_header
from labhour_console.rosters.rows import RosterRow, Skipped, read_rows
from labhour_console.rosters.tables import Grid, Line, read_tables
from labhour_core.errors import Refusal
from labhour_core.limits import MIB, ROSTER_BYTES, ROSTER_ROWS

__all__ = ["Choices", "Reading", "RosterRow", "read_file", "read_roster"]

Meaning = Literal["id", "login", "email", "first", "last", "name", "role", "section"]
Short = Annotated[str, Field(max_length=200)]
_OWN_HEADERS = {"id", "name", "email", "login", "section", "sections"}


class Choices(BaseModel):
    """What an instructor says of a file, in place of what we would take it to mean."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: dict[Meaning, Short] = Field(default_factory=dict)
    """A header, a column's number from 1, or nothing for no column."""
    header_row: Annotated[int, Field(ge=0, le=2**20)] | None = None
    """0 for a file without headers."""
    leave_out: Annotated[tuple[Short, ...], Field(max_length=ROSTER_ROWS)] = ()


@dataclass(frozen=True)
class Reading:
    columns: Columns
    lines: list[Line]
    """Those below the header."""
    students: list[RosterRow] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    fault: Refusal | None = None
    """Why it cannot be imported as it stands. Other choices may mend that."""


def read_roster(data: bytes, choices: Choices | None = None) -> list[RosterRow]:
    """The students in a file, or `unknown_layout`, `duplicate_id` or `invalid_roster`."""
    reading = read_file(data, choices or Choices())
    if reading.fault:
        raise reading.fault
    return reading.students


def read_file(data: bytes, choices: Choices) -> Reading:
    """All that can be said of a file. It is refused only if it holds no table."""
    if len(data) > ROSTER_BYTES:
        message = f"The roster is over {ROSTER_BYTES // MIB} MiB. Keep only the columns that name students."
        raise Refusal("invalid_roster", message)
    chosen = {str(name): text.strip() for name, text in choices.columns.items()}
    tables = read_tables(data)
    found = [(columns, table) for table in tables if (columns := _header(table, choices.header_row, chosen))]
    if not found:
        empty = f"Row {choices.header_row} has no headers." if choices.header_row else "The roster is empty."
        raise Refusal("invalid_roster", next((table.fault for table in tables if table.fault), empty))
    columns, table = max(found, key=lambda pair: _merit(pair[0]))
    lines = [line for line in table.rows if line.number > columns.row]
    fault = header_fault(columns, chosen) or (Refusal("invalid_roster", table.fault) if table.fault else None)
    if fault:
        return Reading(columns, lines, fault=fault)
    try:
        students, skipped = read_rows(columns, lines, choices.leave_out)
    except Refusal as refusal:
        return Reading(columns, lines, fault=refusal)
    return Reading(columns, lines, students, skipped, _warnings(columns, table, students, choices))


def _merit(columns: Columns) -> tuple[bool, int, int]:
    usable = columns.name_students()
    return usable, len(columns.places) * usable, len(columns.headers)


def _header(table: Grid, row: int | None, chosen: dict[str, str]) -> Columns | None:
    """The first row that names students, or else the widest, which a person can then explain."""
    if row == 0 and table.rows:
        width = max(len(line.cells) for line in table.rows[:TITLE_ROWS])
        return read_header(Line(0, [f"column {number + 1}" for number in range(width)]), chosen)
    lines = table.rows[:TITLE_ROWS] if row is None else [line for line in table.rows if line.number == row]
    headers = [read_header(line, chosen) for line in lines]
    usable = [columns for columns in headers if columns.name_students()]
    # Columns that are chosen by number fit a title too, if it is padded with empty cells.
    filled = (columns for columns in usable if all(columns.headers[at] for at in columns.places.values()))
    widest = max(headers[:5], key=lambda columns: sum(map(bool, columns.headers)), default=None)
    return next(filled, widest)


def _warnings(columns: Columns, table: Grid, students: list[RosterRow], choices: Choices) -> list[str]:
    warnings = []
    if table.guessed and (odd := next((one.name for one in students if not one.name.isascii()), None)):
        warnings.append(
            f"The file is not UTF-8, so it was read as Windows-1252. If a name such as {odd} is wrong, "
            "save the file as UTF-8 and import it again: that mends the names and keeps the keys."
        )
    if all(one.name == one.id for one in students):
        warnings.append(
            "No name was found, so each student is called by their id. Say which column has names."
        )
    own = {plain(header) for header in columns.headers if header} <= _OWN_HEADERS
    if not ("role" in columns.places or own or from_canvas(columns.headers) or choices.leave_out):
        warnings.append(
            "The file has no column of roles, so everyone in it counts as a student. "
            "Leave out any teacher or TA, or revoke their key if it is already made."
        )
    if columns.row and any("@" in header for header in columns.headers):
        warnings.append(
            f"Row {columns.row} was taken for the headers. If there are none, the header row is 0."
        )
    return warnings
