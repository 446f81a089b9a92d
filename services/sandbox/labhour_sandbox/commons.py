"""What all jobs in the container share, and whether it is running short."""

import os
import re

from labhour_sandbox.sweep import read

_OOM_COUNTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def killed_for_memory() -> int:
    """How many processes the kernel has ended so far because the container was full."""
    found = re.search(rb"^oom_kill (\d+)", b"".join(map(read, _OOM_COUNTS)), re.MULTILINE)
    return int(found[1]) if found else 0


def fullness(place: str = "/tmp") -> float:
    """From 0 to 1, in bytes or in files, whichever is more."""
    disk = os.statvfs(place)
    return 1 - min(disk.f_bfree / disk.f_blocks, disk.f_ffree / disk.f_files if disk.f_files else 1)


def disk_is_short() -> bool:
    return max(fullness("/tmp"), fullness("/dev/shm")) > 0.75
