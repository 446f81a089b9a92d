"""Reading a roster as a course system or a spreadsheet saves it."""

from labhour_console.rosters.columns import Columns, find_header
from labhour_console.rosters.rows import RosterRow, read_rows
from labhour_console.rosters.tables import Table, read_tables
from labhour_core.errors import Refusal
from labhour_core.limits import MIB, ROSTER_BYTES
from labhour_core.text import clip

__all__ = ["RosterRow", "read_roster"]


def read_roster(data: bytes) -> list[RosterRow]:
    """The students in a file, or `unknown_layout`, `duplicate_id` or `invalid_roster`."""
    if len(data) > ROSTER_BYTES:
        message = f"The roster is over {ROSTER_BYTES // MIB} MiB. Keep only the columns that name students."
        raise Refusal("invalid_roster", message)
    tables = read_tables(data)
    readable: list[tuple[Columns, Table]] = [
        (columns, table) for table in tables if (columns := find_header(table.rows))
    ]
    if not readable:
        raise _unknown_layout(tables)
    columns, table = max(readable, key=lambda found: len(found[0].places))
    if table.fault:
        raise Refusal("invalid_roster", table.fault)
    return read_rows(columns, [row for row in table.rows if row.number > columns.row])


def _unknown_layout(tables: list[Table]) -> Refusal:
    candidates = [[cell for cell in row.cells if cell] for table in tables for row in table.rows[:5]]
    if not candidates:
        fault = next((table.fault for table in tables if table.fault), "The roster is empty.")
        return Refusal("invalid_roster", fault)
    headers = [clip(cell, 40) for cell in max(candidates, key=len)[:20]]
    return Refusal(
        "unknown_layout",
        f"These headers are not a roster's: {', '.join(headers)}. A roster needs a column of names and one "
        "of ids, logins or emails; the headers id, name, email will do.",
        headers=headers,
    )
