"""Dollars as people write and read them, and the whole nanodollars that are counted."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

NANO = 10**9
MOST_DOLLARS = 1_000_000
WARN_AT = 0.8
"""The share of a cap from which the instructor is warned."""

_WRITTEN = re.compile(r"\$? ?((?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)")


def read_dollars(value: Any) -> float:
    """A number, or text such as `$1,200.50`. Anything else is a ValueError."""
    if isinstance(value, str) and (written := _WRITTEN.fullmatch(value.strip())):
        value = float(written[1].replace(",", ""))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MOST_DOLLARS:
        raise ValueError(f"must be dollars from 0 to {MOST_DOLLARS}, with a point for cents, as in 2.50")
    return float(value)


def read_cap(value: Any) -> float | Literal["none"]:
    if value is None or (isinstance(value, str) and value.strip().lower() in ("", "none")):
        return "none"
    return read_dollars(value)


Cap = Annotated[float | Literal["none"], BeforeValidator(read_cap)]
"""TOML has no null."""


def nanodollars(dollars: float) -> int:
    return round(dollars * NANO)


def shown(dollars: float) -> str:
    """To the cent, or below ten cents to two figures, since a call costs far less than a cent."""
    if 0 < dollars < 0.1:
        places = 1 - int(f"{dollars:.1e}".partition("e")[2])
        return f"${dollars:.{places}f}"
    return f"${dollars:,.2f}"
