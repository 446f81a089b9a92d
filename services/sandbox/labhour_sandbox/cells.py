"""Where a job runs: under a uid of its own in the container or, if trusted, as the supervisor's user."""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from labhour_sandbox import sweep

MIB = 1024 * 1024
SWEEP_SECONDS = 20
PYTHON = (sys.executable, "-I", "-S", "-B", "-X", "utf8")

_LIMITS = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": 8 * MIB, "RLIMIT_NOFILE": 64}
if sys.platform == "linux":
    _LIMITS |= {"RLIMIT_AS": 256 * MIB}
# The kernel counts these by user, so they make sense only for a uid that has nothing but the job.
_USER_LIMITS = {"RLIMIT_NPROC": 16, "RLIMIT_MSGQUEUE": 0, "RLIMIT_SIGPENDING": 64}

_uids = itertools.cycle(sweep.JOB_UIDS)


class Cell(NamedTuple):
    folder: Path
    """For the job to create."""
    limits: dict[str, int]
    uid: int | None = None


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


@contextmanager
def isolated() -> Iterator[Cell]:
    uid = next(_uids)
    try:
        yield Cell(Path("/tmp", f"job-{os.urandom(8).hex()}"), _LIMITS | _USER_LIMITS, uid)
    finally:
        _sweep(uid)


@contextmanager
def trusted() -> Iterator[Cell]:
    with tempfile.TemporaryDirectory(prefix="labhour-", ignore_cleanup_errors=True) as parent:
        yield Cell(Path(parent, "job"), _LIMITS)


def _sweep(uid: int) -> None:
    try:
        subprocess.run([*PYTHON, sweep.__file__, str(uid)], env={}, check=True, timeout=SWEEP_SECONDS)
    except (OSError, subprocess.SubprocessError) as error:
        raise NotSwept(str(error)) from error
    # With CLONE_PARENT a job can make children for the supervisor, which init does not reap.
    for pid in sweep.processes_of(uid):
        with suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)
