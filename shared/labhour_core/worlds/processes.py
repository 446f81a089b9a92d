"""The workers, and which of them gets a job.

A seeded task has a home, the worker that holds its state. It leaves when that worker is stuck or keeps it
waiting, and its state is then made again from its calls. So a hung tool holds up only its own episode.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from labhour_core.limits import MIB, WORLD_WORKERS
from labhour_core.worlds.channel import Job, Reply, receive, send

_PASSED_ON = ("PATH", "PYTHONPATH", "SYSTEMROOT", "TMPDIR", "TEMP", "LD_LIBRARY_PATH")
_STEADY_WORKERS = 2
_STUCK_SECONDS = 1.0
_PATIENCE_SECONDS = 0.3
_PATIENCE_SECONDS_PER_MIB = 5.0  # a large state is dear to move
_GROWTH_SECONDS = 0.5
_IDLE_SECONDS = 60
_HOMES = 10_000


class Process:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._child: subprocess.Popen[bytes] | None = None
        self._stacks = Path()
        self.busy = False
        self.since = time.monotonic()
        """When it last became busy or free."""
        self.ended = False

    def do(self, job: Job) -> Reply:
        try:
            child = self._child = self._child or self._start()
            assert child.stdin and child.stdout
            send(child.stdin, job)
            reply: Reply = receive(child.stdout)
        except (EOFError, OSError) as error:
            reply = Reply(None, fault=self._last_words(error))
            self.end()
        except BaseException:
            self.end()
            raise
        return reply

    def is_gone(self) -> bool:
        return self.ended or (self._child is not None and self._child.poll() is not None)

    def end(self) -> None:
        self.ended = True
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:
                child.kill()
            self._stacks.unlink(missing_ok=True)

    def _start(self) -> "subprocess.Popen[bytes]":
        handle, name = tempfile.mkstemp(prefix="labhour-world-")
        os.close(handle)
        self._stacks = Path(name)
        # No key is passed on. The hash seed is fixed, so that a set's order is the same in every process.
        env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        env |= {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}
        command = [sys.executable, "-P", "-m", "labhour_core.worlds.worker", str(self._seconds), name]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)

    def _last_words(self, error: Exception) -> str:
        if self._child is None:
            return f"A process for the world could not be started: {error}"
        ours = str(Path(__file__).parents[1])
        lines = self._stacks.read_text(errors="replace").splitlines()
        frames = [
            line for line in lines if line.startswith("  File") and ours not in line and "<frozen" not in line
        ]
        if not lines:
            return "The world's process ended: its code exited or crashed, or the machine is out of memory."
        return "\n".join(
            [f"The world's code ran for over {self._seconds:g} s, and was stopped at:", *frames[:20]]
        )


class Processes:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._changed = threading.Condition()
        self._all: list[Process] = []
        self._grown = 0.0
        self._homes: OrderedDict[tuple[Any, ...], Process] = OrderedDict()
        self.sizes: dict[str, int] = {}
        """By a lab's folder: the size of the instance that was last used."""

    @contextmanager
    def lend(self, job: Job) -> Iterator[tuple[Process, bool]]:
        """A worker to oneself, and whether the job's task has just left its home for it."""
        with self._changed:
            process = self._wait(job)
            moved = self._homes.pop(job.key, process) is not process
            self._homes[job.key] = process
            if len(self._homes) > _HOMES:
                self._homes.popitem(last=False)
            process.busy, process.since = True, time.monotonic()
        try:
            yield process, moved
        finally:
            with self._changed:
                process.busy, process.since = False, time.monotonic()
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            while self._all:
                self._all.pop().end()

    def _wait(self, job: Job) -> Process:
        patience = _PATIENCE_SECONDS + _PATIENCE_SECONDS_PER_MIB * self.sizes.get(job.folder, 0) / MIB
        deadline = time.monotonic() + patience
        while True:
            now = time.monotonic()
            self._tidy(now)
            home = self._homes.get(job.key)
            wanted = [home] if home in self._all and home else self._all[:_STEADY_WORKERS]
            free = [each for each in wanted if not each.busy]
            if free:
                return min(free, key=lambda each: each.since)
            few = home not in self._all and len(self._all) < _STEADY_WORKERS
            if few or now > deadline or all(now - each.since > _STUCK_SECONDS for each in wanted):
                if spare := next((each for each in self._all if not each.busy), None):
                    return spare
                if few or self._may_grow(now):
                    self._all.append(Process(self._seconds))
                    self._grown = now
                    return self._all[-1]
            self._changed.wait(0.1)

    def _may_grow(self, now: float) -> bool:
        """By one at a time, or a crowd that one new worker could serve would start a worker each."""
        return len(self._all) < WORLD_WORKERS and now - self._grown > _GROWTH_SECONDS

    def _tidy(self, now: float) -> None:
        for index, process in reversed(list(enumerate(self._all))):
            unwanted = index >= _STEADY_WORKERS and now - process.since > _IDLE_SECONDS
            if not process.busy and (unwanted or process.is_gone()):
                self._all.pop(index).end()
