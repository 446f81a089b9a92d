"""This machine as the runner of an agent."""

import codecs
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from labhour.runs.running import agent_environment, find_program
from labhour_core.inputs.text import printable, uncoloured
from labhour_core.limits import EPISODE_ANSWER_BYTES, KIB
from labhour_episodes.runner import Order, Ran, out_of

_ECHO_SECONDS = 0.2
_STOP_SECONDS = 3
_KEPT_BYTES = 4 * EPISODE_ANSWER_BYTES
# On Windows, output that is not a terminal's would be in a code page that lacks most characters.
_PYTHON = {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}


class LaptopRunner:
    """With no isolation. All that the command prints is shown as it comes, so no stderr is kept."""

    def run(self, order: Order) -> Ran:
        """Output goes through a file, so that a stray child cannot hold it open."""
        command = [find_program(order.command[0]), *order.command[1:]]
        with TemporaryDirectory(prefix="labhour-", ignore_cleanup_errors=True) as scratch:
            answer_file, printed, folder = (Path(scratch, name) for name in ("answer.txt", "stdout", "job"))
            folder.mkdir()
            for name, data in (order.files or {}).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            env = _PYTHON | agent_environment({**order.env, "LABHOUR_ANSWER_FILE": str(answer_file)})
            with printed.open("wb") as writing, printed.open("rb") as reading:
                child = subprocess.Popen(
                    command, env=env, stdout=writing, cwd=None if order.files is None else folder
                )
                status = _follow(child, reading, order.seconds)
                reading.seek(max(0, reading.tell() - _KEPT_BYTES))
                stopped = out_of(f"at the limit of {order.seconds} s") if status is None else None
                return Ran(status, reading.read(), "", _written(answer_file), stopped)


def _written(answer_file: Path) -> bytes | None:
    if not answer_file.is_file():
        return None
    with answer_file.open("rb") as file:
        return file.read(_KEPT_BYTES)


def _follow(child: subprocess.Popen[bytes], printed: IO[bytes], seconds: int | None) -> int | None:
    """Show what it prints on stderr, until it ends. Ctrl-C reaches it too, and ends the whole run."""
    decoder, status, last = codecs.getincrementaldecoder("utf-8")("replace"), None, "\n"
    deadline = time.monotonic() + (seconds or float("inf"))
    try:
        while status is None and time.monotonic() < deadline:
            try:
                status = child.wait(_ECHO_SECONDS)
            except subprocess.TimeoutExpired:
                status = None
            while piece := printed.read(64 * KIB):
                text = printable(uncoloured(decoder.decode(piece)).replace("\r\n", "\n"))
                last = text or last
                print(text, end="", file=sys.stderr, flush=True)
    finally:
        if status is None:
            _stop(child)
    if not last.endswith("\n"):
        print(file=sys.stderr)
    return status


def _stop(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
