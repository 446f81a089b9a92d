"""Who runs when: first come, a few at once, or one alone."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Turn:
    alone: bool
    had_company: bool = False


class Turns:
    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._changed = threading.Condition()
        self._waiting: deque[Turn] = deque()
        self._running: list[Turn] = []

    @contextmanager
    def take(self, alone: bool) -> Iterator[Turn]:
        turn = Turn(alone)
        with self._changed:
            self._waiting.append(turn)
            self._changed.wait_for(lambda: self._may_start(turn))
            self._running.append(self._waiting.popleft())
            for each in self._running:
                each.had_company |= len(self._running) > 1
            self._changed.notify_all()
        try:
            yield turn
        finally:
            with self._changed:
                self._running.remove(turn)
                self._changed.notify_all()

    def _may_start(self, turn: Turn) -> bool:
        room = 1 if any(each.alone for each in (turn, *self._running)) else self._at_once
        return self._waiting[0] is turn and len(self._running) < room
