"""Who runs when. Each lane has seats of its own, so that what is slow holds up nothing that is quick."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from labhour_sandbox.protocol import Lane


@dataclass(eq=False)
class Seat:
    lane: Lane
    alone: bool
    had_company: bool = False


class Seats:
    def __init__(self, at_once: Mapping[Lane, int]) -> None:
        self._at_once = at_once
        self._changed = threading.Condition()
        self._waiting: list[Seat] = []
        self._running: list[Seat] = []

    @contextmanager
    def take(self, lane: Lane, alone: bool, meanwhile: Callable[[], None] = lambda: None) -> Iterator[Seat]:
        """First come, first seated. `meanwhile` is called each second of the wait, and may raise."""
        seat = Seat(lane, alone)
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
        return sum(each.lane == seat.lane for each in self._running) < self._at_once[seat.lane]
