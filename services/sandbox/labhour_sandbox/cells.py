"""Where a job runs: under a uid of its own in the container or, if trusted, as the supervisor's user."""

import itertools
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from labhour_sandbox import commons, sweep
from labhour_sandbox.protocol import Lane

MIB = 1024 * 1024
SWEEP_SECONDS = 20
QUOTA_FILES, QUOTA_BYTES = 4000, 32 * MIB  # beside what a job was given
GIVEN_BYTES = 256 * MIB  # to all the agents that run at once: half of /tmp
PYTHON = (sys.executable, "-I", "-B", "-X", "utf8")

_SWEEP = (*PYTHON, "-S", sweep.__file__)
# Measuring a job's files costs a process, so it is done only once /tmp is this full.
_WORTH_MEASURING = 0.1

_PAGE = os.sysconf("SC_PAGE_SIZE")

_uids = itertools.cycle(sweep.JOB_UIDS)


class Usage(NamedTuple):
    files: int = 0
    size: int = 0

    @classmethod
    def of(cls, sizes: Mapping[str, int]) -> "Usage":
        """As /tmp counts: a folder is a file too, and a file takes whole pages."""
        folders = {folder for path in set(map(os.path.dirname, sizes)) for folder in Path(path, "_").parents}
        return cls(len(sizes) + len(folders), sum(math.ceil(size / _PAGE) for size in sizes.values()) * _PAGE)


class Cell(NamedTuple):
    folder: Path
    """For the job to create."""
    limits: dict[str, int]
    uid: int | None = None
    nice: int = 0
    given: Usage = Usage()


class NotSwept(Exception):
    """Something of a job may be left, so no other job may run in this container."""


def isolation_faults() -> list[str]:
    """Why this is not the sandbox container. Sweeping a uid anywhere else could hit a real user."""
    if sys.platform != "linux":
        return ["this is not Linux"]
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    faults = {
        "it cannot change uid": os.geteuid() != 0,
        "there is a network": bool(routes),
        "the root file system is writable": not os.statvfs("/").f_flag & os.ST_RDONLY,
    }
    return [fault for fault, found in faults.items() if found]


def _limits(lane: Lane) -> dict[str, int]:
    # An agent may add to the largest file that it can bring.
    size, files = (32 * MIB, 256) if lane == "agent" else (8 * MIB, 64)
    limits = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": size, "RLIMIT_NOFILE": files}
    # Each thread's stack counts in full, touched or not, and agent frameworks start many.
    data = {"RLIMIT_DATA": (1024 if lane == "agent" else 384) * MIB}
    return limits | data if sys.platform == "linux" else limits


@contextmanager
def isolated(lane: Lane) -> Iterator[Cell]:
    uid = next(_uids)
    # The kernel counts these by user, so they make sense only for a uid that has nothing but the job.
    own = {"RLIMIT_NPROC": 64 if lane == "agent" else 16, "RLIMIT_MSGQUEUE": 0, "RLIMIT_SIGPENDING": 64}
    nice = 0 if lane == "quick" else 10
    try:
        yield Cell(Path("/tmp", f"job-{os.urandom(8).hex()}"), _limits(lane) | own, uid, nice)
    finally:
        _sweep(uid)


@contextmanager
def trusted(lane: Lane) -> Iterator[Cell]:
    with tempfile.TemporaryDirectory(prefix="labhour-", ignore_cleanup_errors=True) as parent:
        yield Cell(Path(parent, "job"), _limits(lane))


def is_over_quota(cell: Cell) -> bool:
    if cell.uid is None or commons.fullness() < _WORTH_MEASURING:
        return False
    command = [*_SWEEP, str(cell.uid), "measure"]
    try:
        files, size = map(int, subprocess.check_output(command, env={}, timeout=SWEEP_SECONDS).split())
    except (OSError, subprocess.SubprocessError):
        return False
    return files > QUOTA_FILES + cell.given.files or size > QUOTA_BYTES + cell.given.size


def _sweep(uid: int) -> None:
    try:
        subprocess.run([*_SWEEP, str(uid)], env={}, check=True, timeout=SWEEP_SECONDS)
    except (OSError, subprocess.SubprocessError) as error:
        raise NotSwept(str(error)) from error
    # With CLONE_PARENT a job can make children for the supervisor, which init does not reap.
    for pid in sweep.processes_of(uid):
        with suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)
