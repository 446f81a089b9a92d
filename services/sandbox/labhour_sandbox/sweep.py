"""A program that removes all that a uid has in the container: processes, then files and IPC objects.

The supervisor has no capability to touch another user's files, so this runs as the job's user.
"""

import os
import signal
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

JOB_UIDS = range(20_000, 40_000)
WRITABLE = ("/tmp", "/dev/shm", "/dev/mqueue")
IPC_RMID = 0


def become_sweeper_of(uid: int) -> None:
    """With the job's uid as effective uid only, this process can signal the job, but not the reverse."""
    if uid not in JOB_UIDS:
        raise ValueError(f"{uid} is not a job's uid")
    own = uid + len(JOB_UIDS)
    os.setresuid(own, uid, own)


def processes_of(uid: int) -> Iterator[tuple[int, bool]]:
    """Each process's id, and whether any of its threads still runs."""
    for pid in Path("/proc").iterdir():
        if pid.name.isdigit():
            with suppress(FileNotFoundError, ProcessLookupError):
                status = (pid / "status").read_bytes()
                if b"\nUid:\t%d\t" % uid in status:
                    yield int(pid.name), not (b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status)


def end_processes(uid: int) -> None:
    # One call reaches every process that this user may signal, and no fork can slip past it.
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    while any(running for _, running in processes_of(uid)):
        time.sleep(0.002)


def remove(top: Path) -> None:
    """Uses neither recursion nor long paths, since a job can nest folders deeper than both allow."""
    os.chdir(top.parent)
    pending = [(Path(top.name), False)]
    while pending:
        entry, emptied = pending.pop()
        if emptied:
            os.chdir("..")
            entry.rmdir()
        elif stat.S_ISDIR(entry.lstat().st_mode):
            entry.chmod(0o700)
            os.chdir(entry)
            pending += [(entry, True), *((child, False) for child in Path().iterdir())]
        else:
            entry.unlink()


def files_of(uid: int) -> Iterator[Path]:
    for place in filter(Path.is_dir, map(Path, WRITABLE)):
        for entry in place.iterdir():
            # Another job's entry may go at any moment.
            with suppress(FileNotFoundError):
                if entry.lstat().st_uid == uid:
                    yield entry


def remove_ipc(uid: int) -> None:
    """Goes by creator, because a job can give an object to another owner."""
    for table in Path("/proc/sysvipc").glob("*"):
        columns, *rows = (line.split() for line in table.read_text().splitlines())
        for row in rows:
            if int(row[columns.index("cuid")]) == uid:
                _remove_ipc_object(table.name, int(row[1]))


def _remove_ipc_object(kind: str, identifier: int) -> None:
    import ctypes

    control = getattr(ctypes.CDLL(None), f"{kind}ctl")
    if control(identifier, *((0, IPC_RMID) if kind == "sem" else (IPC_RMID, None))) != 0:
        raise OSError(f"{kind} object {identifier} cannot be removed")


def main(uid: int) -> None:
    become_sweeper_of(uid)
    end_processes(uid)
    remove_ipc(uid)
    for entry in files_of(uid):
        remove(entry)


if __name__ == "__main__":
    main(int(sys.argv[1]))
