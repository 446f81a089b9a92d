"""One job from start to end: its process, its clock and its output."""

import json
import os
import selectors
import signal
import subprocess
import threading
import time
from contextlib import suppress
from io import FileIO

from labhour_sandbox import runner
from labhour_sandbox.cells import MIB, PYTHON, Cell
from labhour_sandbox.protocol import Ending, Job

OUTPUT_BYTES = 1 * MIB
_LOOK_SECONDS = 0.05


def run(job: Job, cell: Cell, stopping: threading.Event) -> tuple[Ending, list[str]]:
    answer_out, answer_in = os.pipe()
    with FileIO(answer_out) as answer_pipe:
        try:
            process = _start(cell, answer_in)
        finally:
            os.close(answer_in)
        with process:
            try:
                _give_order(process, job, cell, answer_in)
                ending, written = _watch(process, answer_pipe, job.seconds, stopping)
            finally:
                # macOS says "not permitted" of a group that has only zombies.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    lines = written.decode("ascii", "replace").split("\n")[:-1]
    return (ending, lines[1:]) if lines[:1] == [runner.STARTED] else ("never_started", [])


def _start(cell: Cell, answer_fd: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*PYTHON, runner.__file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[answer_fd],
        env={},
        cwd="/",
        umask=0o077,
        start_new_session=True,
        user=cell.uid,
        group=cell.uid,
        extra_groups=None if cell.uid is None else [],
    )


def _give_order(process: subprocess.Popen[bytes], job: Job, cell: Cell, answer_fd: int) -> None:
    """The runner reads all of this before it loads any patched code, so the write cannot be stalled."""
    assert process.stdin
    order = job._asdict() | {"folder": str(cell.folder), "limits": cell.limits, "answer_fd": answer_fd}
    unsent = memoryview(json.dumps(order).encode())
    with process.stdin, suppress(BrokenPipeError):
        while unsent:
            unsent = unsent[process.stdin.write(unsent) :]


def _watch(
    process: subprocess.Popen[bytes], answer_pipe: FileIO, seconds: int, stopping: threading.Event
) -> tuple[Ending, bytearray]:
    """Keeps the answers. What the job prints is counted and thrown away."""
    assert process.stdout
    deadline = time.monotonic() + seconds
    answers, size = bytearray(), 0
    with selectors.DefaultSelector() as pipes:
        pipes.register(answer_pipe, selectors.EVENT_READ)
        pipes.register(process.stdout, selectors.EVENT_READ)
        while time.monotonic() < deadline and not stopping.is_set():
            exited = process.poll() is not None
            ready = pipes.select(_LOOK_SECONDS)
            for pipe, _ in ready:
                chunk = os.read(pipe.fd, 65536)
                size += len(chunk)
                if not chunk:
                    pipes.unregister(pipe.fileobj)
                elif pipe.fileobj is answer_pipe:
                    answers += chunk
            if size > OUTPUT_BYTES:
                return "too_much_output", answers
            # A child that was left behind may hold the pipes open for ever.
            if not pipes.get_map() or (exited and not ready):
                return "finished", answers
    return "out_of_time", answers
