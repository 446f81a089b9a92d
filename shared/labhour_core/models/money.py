"""Dollars as people write and read them, and the whole nanodollars that are counted."""

import re
from typing import Any, Literal

NANO = 10**9
MOST_DOLLARS = 1_000_000
WARN_AT = 0.8
"""The share of a cap from which the instructor is warned."""

_WRITTEN = re.compile(r"\$? ?((?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*|0)(?:\.[0-9]*)?|\.[0-9]+)")


def read_dollars(value: Any) -> float:
    """A number, or text such as `$1,200.50`. Anything else is a ValueError."""
    if isinstance(value, str) and (written := _WRITTEN.fullmatch(value.strip())):
        value = float(written[1].replace(",", ""))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MOST_DOLLARS:
        raise ValueError(f"must be dollars from 0 to {MOST_DOLLARS}, with a point for cents, as in 2.50")
    return float(value)


def read_cap(value: Any) -> float | Literal["none"]:
    """Only a word lifts a cap. A blank may be what a shell has left of `$5`."""
    if isinstance(value, str) and value.strip().lower() == "none":
        return "none"
    try:
        return read_dollars(value)
    except ValueError as error:
        raise ValueError(f"{error}, or none") from None


def cost_text(dollars: float | None, unpriced_tokens: int, at_most: bool = False) -> str:
    """What is unpriced is never passed off as free."""
    parts = [] if dollars is None else ["at most " * at_most + dollars_text(dollars)]
    return " and ".join(parts + [f"{unpriced_tokens:,} unpriced tokens"] * bool(unpriced_tokens))


def nanodollars(dollars: float) -> int:
    return round(dollars * NANO)


def dollars_text(dollars: float | None) -> str:
    """To the cent, or below ten cents to two figures, since a call costs far less than a cent."""
    if dollars is None:
        return "unpriced"
    if 0 < dollars < 0.1:
        places = 1 - int(f"{dollars:.1e}".partition("e")[2])
        return f"${dollars:.{places}f}".removesuffix("0" if places > 2 else "")
    return f"${dollars:,.2f}"
