"""The one rule for when work is due. It is applied on reading, so an extension given afterwards counts."""

from collections.abc import Iterable
from dataclasses import dataclass

MINUTE_MS = 60_000


@dataclass(frozen=True)
class Window:
    """When an exercise takes work on time. Times are in milliseconds, and None is no limit."""

    closes_at: int | None = None

    def extended(self, minutes: int) -> "Window":
        return Window(None if self.closes_at is None else self.closes_at + minutes * MINUTE_MS)

    def is_late(self, at: int) -> bool:
        return self.closes_at is not None and at > self.closes_at


def widest(windows: Iterable[Window]) -> Window:
    """A team's window. They hand in one piece of work, so the time that any of them has is everyone's."""
    closings = [window.closes_at for window in windows]
    return Window(None if None in closings else max(filter(None, closings), default=None))
