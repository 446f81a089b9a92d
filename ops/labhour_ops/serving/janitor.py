"""Ends the children of a `labhour serve` that was killed before it could. Runs as a script.

Standard input has a line `+ID` for each process group started and `-ID` for each one gone. The system
closes that pipe however the server dies.
"""

import os
import signal
import sys
import time

GRACE_SECONDS = 3


def signal_group(group: int, number: int) -> bool:
    """False if the group is gone. macOS gives PermissionError for one with only zombies."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def main() -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line.startswith("+") else groups.discard)(int(line[1:]))
    groups = {group for group in groups if signal_group(group, signal.SIGTERM)}
    deadline = time.monotonic() + GRACE_SECONDS
    while groups and time.monotonic() < deadline:
        time.sleep(0.05)
        groups = {group for group in groups if signal_group(group, 0)}
    for group in groups:
        signal_group(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
