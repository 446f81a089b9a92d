"""python -m labhour_sandbox --socket PATH [--trusted] [--health]"""

import argparse
import sys
from pathlib import Path

from labhour_sandbox.protocol import is_up


def serve(path: Path, trusted: bool) -> int | str:
    from labhour_sandbox.cells import isolation_faults
    from labhour_sandbox.supervisor import Supervisor

    if not trusted and (faults := isolation_faults()):
        return f"The sandbox cannot isolate jobs here: {'; '.join(faults)}. Start it from compose.yaml."
    if is_up(path):
        return f"Another sandbox is listening on {path}. Stop it first."
    try:
        supervisor = Supervisor(path, trusted)
    except OSError as error:
        return f"The sandbox cannot listen on {path}: {error}"
    return supervisor.serve()


def main() -> int | str:
    parser = argparse.ArgumentParser(
        prog="labhour_sandbox", description="Runs students' code for the grader."
    )
    parser.add_argument("--socket", type=Path, required=True, help="the Unix socket to listen on")
    parser.add_argument("--trusted", action="store_true", help="run jobs as this user, with no isolation")
    parser.add_argument("--health", action="store_true", help="exit 0 if a sandbox answers on the socket")
    options = parser.parse_args()
    if options.health:
        return 0 if is_up(options.socket) else f"No sandbox answers on {options.socket}."
    return serve(options.socket, options.trusted)


if __name__ == "__main__":
    sys.exit(main())
