"""The workers, and which of them gets a job.

Two work at a time, and jobs wait for them in order. More are started only in place of those that are held
up, so a hung tool delays only its own episode. A seeded task has a home, the worker that holds its state.
It leaves when that worker is held up, and its state is then made again from its calls.
"""

import threading
import time
from bisect import insort
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from labhour_core.limits import MIB, WORLD_WORKERS
from labhour_episodes.host.channel import WorldJob
from labhour_episodes.host.process import Process

_STEADY_WORKERS = 2
_JOB_SECONDS = 0.5
_JOB_SECONDS_PER_MIB = 0.5  # of state, which a job may have to copy several times
# In a rush, episodes that are running go before new ones, so that few states are alive at once.
_NEW_EPISODES_YIELD_SECONDS = 25
_POLL_SECONDS = 0.1
_IDLE_SECONDS = 60
_HOMES = 10_000


@dataclass(eq=False)
class _Waiter:
    job: WorldJob
    place: float
    served: threading.Event = field(default_factory=threading.Event)
    process: Process | None = None
    moved: bool = False


class Processes:
    def __init__(self, start: Callable[[], Process]) -> None:
        self._start = start
        self._guard = threading.Lock()
        self._all: list[Process] = []
        self._waiting: list[_Waiter] = []
        self._polled = 0.0
        self._homes: OrderedDict[tuple[Any, ...], Process] = OrderedDict()
        self.sizes: dict[str, int] = {}
        """By a lab's folder: the size of the instance that was last used."""

    @contextmanager
    def lend(self, job: WorldJob) -> Iterator[tuple[Process, bool]]:
        """A worker to oneself, and whether the job's task has just left its home for it."""
        waiter = _Waiter(job, time.monotonic() + _NEW_EPISODES_YIELD_SECONDS * (job.kind == "prompt"))
        try:
            with self._guard:
                insort(self._waiting, waiter, key=attrgetter("place"))
                self._tidy()
                self._serve()
            while not waiter.served.wait(_POLL_SECONDS):
                self._poll()
            assert waiter.process
            yield waiter.process, waiter.moved
        finally:
            with self._guard:
                if waiter.process:
                    waiter.process.give_back()
                    self._all = [each for each in self._all if not each.ended]
                elif waiter in self._waiting:
                    self._waiting.remove(waiter)
                self._serve()

    def close(self) -> None:
        with self._guard:
            while self._all:
                self._all.pop().end()

    def _poll(self) -> None:
        with self._guard:
            if (now := time.monotonic()) - self._polled > _POLL_SECONDS / 2:
                self._polled = now
                for process in self._all:
                    process.look(now)
                self._serve()

    def _serve(self) -> None:
        for waiter in list(self._waiting):
            job = waiter.job
            if process := self._free_for(job):
                waiter.process, waiter.moved = process, self._homes.pop(job.key, process) is not process
                self._homes[job.key] = process
                if len(self._homes) > _HOMES:
                    self._homes.popitem(last=False)
                process.take(_JOB_SECONDS + _JOB_SECONDS_PER_MIB * self.sizes.get(job.folder, 2 * MIB) / MIB)
                self._waiting.remove(waiter)
                waiter.served.set()

    def _free_for(self, job: WorldJob) -> Process | None:
        able = [each for each in self._all if not each.held_up]
        if (home := self._homes.get(job.key)) in able and home:
            return None if home.busy else home
        if free := [each for each in able[:_STEADY_WORKERS] if not each.busy]:
            return min(free, key=attrgetter("since"))
        if len(able) >= _STEADY_WORKERS or len(self._all) >= WORLD_WORKERS:
            return None
        self._all.append(self._start())
        return self._all[-1]

    def _tidy(self) -> None:
        now = time.monotonic()
        for index, process in reversed(list(enumerate(self._all))):
            unwanted = index >= _STEADY_WORKERS and now - process.since > _IDLE_SECONDS
            if not process.busy and (unwanted or process.is_gone()):
                self._all.pop(index).end()
