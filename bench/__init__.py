"""The benchmark behind docs/performance.md. It needs Linux and two cores, and aims only at loopback."""

from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    figures: str
    goal: str = ""
    met: bool | None = None
