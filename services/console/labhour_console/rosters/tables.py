"""A file about students as rows of text."""

from collections.abc import Callable

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.sheets import Grid, Line, read_grids
from labhour_core.limits import ROSTER_ROWS

__all__ = ["TOO_MANY", "Grid", "Line", "one_line", "read_tables"]

TOO_MANY = f"The roster has more than {ROSTER_ROWS} students. Import one class at a time."


def one_line(cell: str) -> str:
    return " ".join(cell.split())


def read_tables(data: bytes, called: str = "The roster", tidy: Callable[[str], str] = one_line) -> list[Grid]:
    """`called` begins the message of a refusal."""
    try:
        return read_grids(data, called, ROSTER_ROWS, TOO_MANY, tidy)
    except Unchecked as cause:
        raise Refusal("invalid_roster", cause.message) from None
