"""A file about students as rows of text, each cell on one line."""

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.sheets import Grid, Line, read_grids
from labhour_core.limits import ROSTER_ROWS

__all__ = ["TOO_MANY", "Grid", "Line", "read_tables"]

TOO_MANY = f"The roster has more than {ROSTER_ROWS} students. Import one class at a time."


def read_tables(data: bytes, called: str = "The roster") -> list[Grid]:
    """`called` begins the message of a refusal."""
    try:
        return read_grids(data, called, ROSTER_ROWS, TOO_MANY, lambda cell: " ".join(cell.split()))
    except Unchecked as cause:
        raise Refusal("invalid_roster", cause.message) from None
