"""What a job has used: time and memory. The machine's slowness is not counted against it.

A job's time is its processor time, and the time in which it slept. Time in which it was ready to run and
was not run, or in which the supervisor was not run either, is left out. Without /proc, as on macOS, a job
always seems asleep, so it gets the wall clock less the supervisor's stalls.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from labhour_sandbox.sweep import read

LOOK_SECONDS = 0.1
_LONGEST_LOOK = 2.5 * LOOK_SECONDS
_STALL_SECONDS = 5
_TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
# Places in /proc/PID/stat, counted from the state. proc(5) lists them.
_STATE, _SESSION, _USER_TIME, _SYSTEM_TIME, _THREADS, _RESIDENT = 0, 3, 11, 12, 17, 21
_WANTS_TO_RUN = (b"R", b"D")


class Meter:
    def __init__(self, leader: int, uid: int | None) -> None:
        """The job is all that has this uid or, with none, all in the leader's session."""
        self._leader, self._uid = leader, uid
        self._is_own: dict[str, bool] = {}
        self._cpu: dict[str, float] = {}
        self._looked = time.monotonic()
        self._asleep = self._cpu_before = 0.0
        self.elapsed = 0.0
        self.memory = 0
        self.stalled = False

    @property
    def cpu(self) -> float:
        return sum(self._cpu.values()) - self._cpu_before

    def spent(self, credit: float) -> float:
        return self.cpu + max(self._asleep - credit, 0)

    def restart(self) -> None:
        """What the runner needs to get ready is not the job's."""
        self.look()
        self._cpu_before += self.cpu
        self._asleep = 0

    def is_due(self) -> bool:
        return time.monotonic() - self._looked >= LOOK_SECONDS

    def look(self) -> None:
        now = time.monotonic()
        self.stalled |= now - self._looked > _STALL_SECONDS
        passed, self._looked = min(now - self._looked, _LONGEST_LOOK), now
        stats = {pid: stat for pid in self._processes() if (stat := _stat(pid))}
        for pid, stat in stats.items():
            self._cpu[pid] = (int(stat[_USER_TIME]) + int(stat[_SYSTEM_TIME])) / _TICKS
        self.memory = sum(int(stat[_RESIDENT]) for stat in stats.values()) * _PAGE
        self.elapsed += passed
        if not any(state in _WANTS_TO_RUN for each in stats.items() for state in _states(*each)):
            self._asleep += passed

    def _processes(self) -> list[str]:
        present = [name for name in _listed("/proc") if name.isdigit()]
        self._is_own = {pid: self._is_own[pid] if pid in self._is_own else self._has(pid) for pid in present}
        return [pid for pid in present if self._is_own[pid]]

    def _has(self, pid: str) -> bool:
        if self._uid is None:
            return _stat(pid)[_SESSION : _SESSION + 1] == [b"%d" % self._leader]
        return b"\nUid:\t%d\t" % self._uid in read(f"/proc/{pid}/status")


def _listed(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def _stat(pid: str) -> list[bytes]:
    return read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _states(pid: str, stat: list[bytes]) -> Iterator[bytes]:
    yield stat[_STATE]
    for thread in _listed(f"/proc/{pid}/task") if int(stat[_THREADS]) > 1 else ():
        yield from _stat(f"{pid}/task/{thread}")[:1]
