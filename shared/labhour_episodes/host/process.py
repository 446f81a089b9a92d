"""One worker, as its parent sees it."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from labhour_episodes.host.channel import OUR_CODE, WorldJob, WorldReply, receive, send

_PASSED_ON = ("PATH", "PYTHONPATH", "SYSTEMROOT", "TMPDIR", "TEMP", "LD_LIBRARY_PATH")
_KILLED = (-9, -15)
_LOOK_SECONDS = 0.1
_STARTING_SECONDS = 3.0


class _Look(NamedTuple):
    at: float
    cpu_seconds: float
    asleep: bool


class Process:
    def __init__(self, seconds: float, clock_ahead: float) -> None:
        self._seconds = seconds
        self._clock_ahead = clock_ahead
        self._child: subprocess.Popen[bytes] | None = None
        self._stacks = Path()
        self.busy = False
        self.since = time.monotonic()
        """When it last became busy or free."""
        self.ended = False
        self.held_up = False
        """Its job sleeps, or has had far more than a job's share of the processor."""
        self._allowed = 0.0
        self._looks: list[_Look] = []

    def take(self, cpu_seconds: float) -> None:
        """For a job that is held up once it has used so much."""
        self.busy, self.since, self._looks = True, time.monotonic(), []
        self._allowed = cpu_seconds + (0 if self._child else _STARTING_SECONDS)

    def give_back(self) -> None:
        self.busy, self.held_up, self.since = False, False, time.monotonic()

    def look(self, now: float) -> None:
        """Judge by what it has used, and not by the clock: on a busy machine every job is slow."""
        last = self._looks[-1].at if self._looks else self.since
        if not self.busy or self._child is None or now - last < _LOOK_SECONDS:
            return
        seen = _look_at(self._child.pid, now)
        slept = seen.asleep and bool(self._looks) and self._looks[-1][1:] == seen[1:]
        self._looks = [*self._looks[:1], seen]
        self.held_up = slept or seen.cpu_seconds - self._looks[0].cpu_seconds > self._allowed

    def do(self, job: WorldJob) -> WorldReply:
        try:
            child = self._child = self._child or self._start()
            assert child.stdin and child.stdout
            send(child.stdin, job)
            reply: WorldReply = receive(child.stdout)
        except (EOFError, OSError) as error:
            reply = WorldReply(None, self._last_words(error), self._was_lost())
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
        command = [sys.executable, "-P", "-m", "labhour_episodes.host.worker"]
        command += [str(self._seconds), str(self._clock_ahead), name]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)

    def _was_lost(self) -> bool:
        """It never started, or was killed from outside, as when the machine is out of memory."""
        with suppress(subprocess.TimeoutExpired):
            return self._child is None or self._child.wait(1) in _KILLED
        return False

    def _last_words(self, error: Exception) -> str:
        if self._child is None:
            return f"A process for the world could not be started: {error}"
        lines = self._stacks.read_text(errors="replace").splitlines()
        frames = [
            line
            for line in lines
            if line.startswith("  File") and not any(ours in line for ours in (*OUR_CODE, "<frozen"))
        ]
        if not lines:
            return "The world's process ended: its code exited or crashed, or the machine is out of memory."
        return "\n".join(
            [f"The world's code ran for over {self._seconds:g} s, and was stopped at:", *frames[:20]]
        )


def _look_at(pid: int, now: float) -> _Look:
    """Without Linux's /proc, it is taken to have been running all the time."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return _Look(now, now, False)
    return _Look(now, (int(fields[10]) + int(fields[11])) / os.sysconf("SC_CLK_TCK"), state in "ST")
