"""A program that removes all that a uid has in the container: processes, then IPC objects and files.
With `measure` after the uid it removes nothing, and prints how many files and bytes the uid has.

The supervisor has no capability to touch another user's files, so this runs as the job's user.
It starts once for every job, and importing pathlib and signal would more than double its cost.
"""

import os
import stat
import sys
import time

JOB_UIDS = range(20_000, 40_000)
WRITABLE = ("/tmp", "/dev/shm", "/dev/mqueue")
SIGKILL = 9
IPC_RMID = 0


def become_sweeper_of(uid: int) -> None:
    """With the job's uid as effective uid only, this process can signal the job, but not the reverse."""
    if uid not in JOB_UIDS:
        raise ValueError(f"{uid} is not a job's uid")
    own = uid + len(JOB_UIDS)
    os.setresuid(own, uid, own)


def read(path: str) -> bytes:
    """Empty for what is not there, such as a process that has just gone."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def processes_of(uid: int) -> dict[int, bool]:
    """By process id, whether any of its threads still runs."""
    statuses = {int(pid): read(f"/proc/{pid}/status") for pid in os.listdir("/proc") if pid.isdigit()}
    return {
        pid: not (b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status)
        for pid, status in statuses.items()
        if b"\nUid:\t%d\t" % uid in status
    }


def end_processes(uid: int) -> None:
    # One call reaches every process that this user may signal, and no fork can slip past it.
    try:
        os.kill(-1, SIGKILL)
    except ProcessLookupError:
        return
    while any(processes_of(uid).values()):
        time.sleep(0.002)


def remove_ipc(uid: int) -> None:
    """Goes by creator, because a job can give an object to another owner."""
    for kind in ("shm", "sem", "msg"):
        table = [line.split() for line in read(f"/proc/sysvipc/{kind}").splitlines()]
        for row in table[1:]:
            if int(row[table[0].index(b"cuid")]) == uid:
                _remove_ipc_object(kind, int(row[1]))


def _remove_ipc_object(kind: str, identifier: int) -> None:
    import ctypes

    control = getattr(ctypes.CDLL(None), f"{kind}ctl")
    if control(identifier, *((0, IPC_RMID) if kind == "sem" else (IPC_RMID, None))) != 0:
        raise OSError(f"{kind} object {identifier} cannot be removed")


def remove_files(uid: int) -> None:
    for place in filter(os.path.isdir, WRITABLE):
        os.chdir(place)
        for name in os.listdir():
            if _owner(name) == uid:
                _remove(name)


def _owner(name: str) -> int | None:
    """Another job's entry may go at any moment."""
    try:
        return os.lstat(name).st_uid
    except FileNotFoundError:
        return None


def _remove(top: str) -> None:
    """Uses neither recursion nor long paths, since a job can nest folders deeper than both allow."""
    pending = [(top, False)]
    while pending:
        name, emptied = pending.pop()
        if emptied:
            os.chdir("..")
            os.rmdir(name)
        elif stat.S_ISDIR(os.lstat(name).st_mode):
            os.chmod(name, 0o700)
            os.chdir(name)
            pending += [(name, True), *((child, False) for child in os.listdir())]
        else:
            os.unlink(name)


def measure(uid: int) -> tuple[int, int]:
    files = size = 0
    pending = list(WRITABLE)
    while pending:
        try:
            for entry in os.scandir(pending.pop()):
                if _owner(entry.path) == uid:
                    files, size = files + 1, size + entry.stat(follow_symlinks=False).st_blocks * 512
                    pending += [entry.path] if entry.is_dir(follow_symlinks=False) else []
        except OSError:
            continue
    return files, size


def main(uid: int, only_measure: bool) -> None:
    become_sweeper_of(uid)
    if only_measure:
        print(*measure(uid))
        return
    end_processes(uid)
    remove_ipc(uid)
    remove_files(uid)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] == ["measure"])
