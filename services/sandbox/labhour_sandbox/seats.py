"""Who runs when. Each lane has seats of its own, so that what is slow holds up nothing that is quick."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from labhour_sandbox.protocol import Lane


@dataclass(eq=False)
class Seat:
    lane: Lane
    alone: bool
    size: int = 0
    """The bytes of the files that its job is given."""
    had_company: bool = False


class Seats:
    def __init__(self, at_once: Mapping[Lane, int], room: float = math.inf) -> None:
        """`room` is for the files that one lane's running jobs were given, in bytes."""
        self._at_once, self._room = at_once, room
        self._changed = threading.Condition()
        self._waiting: list[Seat] = []
        self._running: list[Seat] = []

    @contextmanager
    def take(
        self, lane: Lane, alone: bool, meanwhile: Callable[[], None] = lambda: None, size: int = 0
    ) -> Iterator[Seat]:
        """First come, first seated. `meanwhile` is called each second of the wait, and may raise."""
        seat = Seat(lane, alone, size)
        try:
            with self._changed:
                self._waiting.append(seat)
                while not self._changed.wait_for(lambda: self._may_start(seat), timeout=1):
                    meanwhile()
                self._waiting.remove(seat)
                self._running.append(seat)
                for each in self._running:
                    each.had_company |= len(self._running) > 1
                self._changed.notify_all()
            yield seat
        finally:
            with self._changed:
                (self._running if seat in self._running else self._waiting).remove(seat)
                self._changed.notify_all()

    def _may_start(self, seat: Seat) -> bool:
        ahead = self._waiting[: self._waiting.index(seat)]
        if seat.alone:
            return not (ahead or self._running)
        if any(each.alone for each in self._running):
            return False
        # One who waits to be alone stops all newcomers, but for quick ones while it must wait anyway.
        may_pass = seat.lane == "quick" and any(each.lane != "quick" for each in self._running)
        if any(not may_pass if each.alone else each.lane == seat.lane for each in ahead):
            return False
        beside = [each.size for each in self._running if each.lane == seat.lane]
        return not beside or (
            len(beside) < self._at_once[seat.lane] and sum(beside) + seat.size <= self._room
        )
