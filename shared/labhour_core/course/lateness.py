"""What lateness costs. It is worked out on reading, so an extension given afterwards counts.

Whose times make a student's window is decided in the store, by lua/lib/window.lua.
"""

from typing import NamedTuple

from labhour_core.course.policy import Late

DAY_MS = 24 * 3600 * 1000


class Window(NamedTuple):
    """When an exercise takes work on time. Times are in milliseconds, and None is no limit."""

    opens_at: int | None = None
    closes_at: int | None = None

    def is_early(self, at: int) -> bool:
        return self.opens_at is not None and at < self.opens_at

    def days_late(self, at: int) -> int:
        """Each 24 hours that have begun."""
        return 0 if self.closes_at is None or at <= self.closes_at else -((self.closes_at - at) // DAY_MS)

    def is_late(self, at: int) -> bool:
        return self.days_late(at) > 0

    def allows_work(self, at: int, late: Late) -> bool:
        return not self.is_early(at) and self.days_late(at) <= late.days

    def late_until(self, late: Late) -> int | None:
        """The end of the late days, if there are any."""
        return self.closes_at + late.days * DAY_MS if late.days and self.closes_at is not None else None


def penalty(days_late: int, late: Late) -> float | None:
    """The share of its score that work loses. None for work so late that it is not scored."""
    return min(round(days_late * late.penalty_per_day, 6), 1) if days_late <= late.days else None
