"""One job from start to end: its process, its limits and its output."""

import json
import os
import selectors
import signal
import subprocess
import threading
from contextlib import ExitStack, suppress
from io import FileIO
from typing import Any

from labhour_sandbox import cells, commons, runner
from labhour_sandbox.cells import MIB, Cell
from labhour_sandbox.door import Door
from labhour_sandbox.meter import LOOK_SECONDS, Meter
from labhour_sandbox.protocol import RELAY, Asker, AskerLeft, Ending, Job, Result
from labhour_sandbox.seats import Seat

OUTPUT_BYTES = 1 * MIB
AGENT_OUTPUT_BYTES = 8 * MIB
MEMORY_BYTES = 512 * MIB
REQUESTS = 2000
_KEPT_BYTES = 256 * 1024
_STARTED = f"{runner.STARTED}\n".encode()


def run(job: Job, cell: Cell, seat: Seat, asker: Asker, stopping: threading.Event) -> Result:
    """Raises AskerLeft, once the job is ended, if nobody is to have its result."""
    with ExitStack() as held:
        door = held.enter_context(Door(cell.uid)) if job.lane == "agent" else None
        answer_out, answer_in = os.pipe()
        answer_pipe = held.enter_context(FileIO(answer_out))
        with FileIO(answer_in, "w"):
            process = held.enter_context(_start(cell, answer_in))
        held.callback(_end, process)
        _give_order(process, _order(job, cell, door) | {"answer_fd": answer_in}, job.files)
        job.files.clear()  # They are in /tmp now, which is memory too.
        return _Watch(job, cell, seat, process, door).until_end(answer_pipe, asker, stopping)


def _start(cell: Cell, answer_fd: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*cells.PYTHON, runner.__file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[answer_fd],
        env={},
        cwd="/",
        umask=0o077,
        start_new_session=True,
        user=cell.uid,
        group=cell.uid,
        extra_groups=None if cell.uid is None else [],
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    # macOS says "not permitted" of a group that has only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _order(job: Job, cell: Cell, door: Door | None) -> dict[str, Any]:
    task = job.task
    if door:
        env = {
            name: door.url + value.removeprefix(RELAY) if value.startswith(RELAY) else value
            for name, value in task["env"].items()
        }
        task = task | {"env": env}
    # This ends a busy job whose supervisor was killed.
    limits = cell.limits | {"RLIMIT_CPU": int(job.seconds) + 15}
    return {
        "files": job.sizes(),
        "task": task,
        "folder": str(cell.folder),
        "limits": limits,
        "nice": cell.nice,
    }


def _give_order(process: subprocess.Popen[bytes], order: dict[str, Any], files: dict[str, bytes]) -> None:
    """The runner reads all of this before it loads any student's code, so the write cannot be stalled."""
    assert process.stdin
    with process.stdin, suppress(BrokenPipeError):
        for piece in (json.dumps(order).encode() + b"\n", *files.values()):
            unsent = memoryview(piece)
            while unsent:
                unsent = unsent[process.stdin.write(unsent) :]


class _Watch:
    def __init__(
        self, job: Job, cell: Cell, seat: Seat, process: subprocess.Popen[bytes], door: Door | None
    ) -> None:
        self._job, self._cell, self._seat, self._process, self._door = job, cell, seat, process, door
        self._meter = Meter(process.pid, cell.uid)
        self._answers, self._stdout, self._stderr = bytearray(), bytearray(), bytearray()
        self._written = self._seconds = 0
        self._started = self._shortage = False
        self._killed_before = commons.killed_for_memory()

    def until_end(self, answer_pipe: FileIO, asker: Asker, stopping: threading.Event) -> Result:
        assert self._process.stdout and self._process.stderr
        with selectors.DefaultSelector() as sources:
            sources.register(answer_pipe, selectors.EVENT_READ, self._answers)
            sources.register(self._process.stdout, selectors.EVENT_READ, self._stdout)
            sources.register(self._process.stderr, selectors.EVENT_READ, self._stderr)
            for source in (asker, self._door) if self._door else (asker,):
                sources.register(source, selectors.EVENT_READ)
            while not stopping.is_set():
                if ending := self._listen(sources, asker) or self._passed_limit(asker):
                    return self._result(ending)
        raise AskerLeft

    def _listen(self, sources: selectors.BaseSelector, asker: Asker) -> Ending | None:
        exited, heard = self._process.poll() is not None, False
        for source, _ in sources.select(0 if exited else LOOK_SECONDS):
            if source.fileobj is asker:
                asker.listen()
            elif self._door and source.fileobj is self._door:
                self._door.admit(asker)
            elif chunk := os.read(source.fd, 65536):
                heard = True
                self._keep(chunk, source.data)
            else:
                sources.unregister(source.fileobj)
        # A child that was left behind may hold the pipes open for ever.
        all_closed = all(source.data is None for source in sources.get_map().values())
        return "finished" if all_closed or (exited and not heard) else None

    def _keep(self, chunk: bytes, kept: bytearray) -> None:
        self._written += len(chunk)
        kept += chunk
        if kept is not self._answers:
            del kept[:-_KEPT_BYTES]
        elif not self._started and kept.startswith(_STARTED):
            self._started = True
            self._meter.restart()

    def _passed_limit(self, asker: Asker) -> Ending | None:
        meter, seconds = self._meter, self._job.seconds
        if self._written > (AGENT_OUTPUT_BYTES if self._door else OUTPUT_BYTES) or len(self._answers) > MIB:
            return "too_much_output"
        if self._door and self._door.admitted > REQUESTS:
            return "too_many_requests"
        if not meter.is_due():
            return None
        meter.look()
        if meter.memory > MEMORY_BYTES:
            return "too_much_memory"
        if self._cell.uid is not None and commons.disk_is_short():
            self._shortage = True
            if not self._seat.had_company:
                return "too_much_disk"
        if meter.elapsed > self._seconds + 1:
            self._seconds += 1
            asker.beat()
            if cells.is_over_quota(self._cell):
                return "too_much_disk"
        if self._door and meter.spent(asker.credit) > seconds:
            asker.beat()  # The credit may be a second old.
            asker.listen()
        if self._started and meter.spent(asker.credit) > seconds:
            return "out_of_time"
        return "starved" if meter.elapsed - asker.credit > max(120, 10 * seconds) else None

    def _result(self, ending: Ending) -> Result:
        if not self._started:
            return Result("never_started", [])
        self._meter.look()
        if self._cell.uid is not None:
            self._shortage |= commons.killed_for_memory() > self._killed_before or commons.disk_is_short()
        return Result(
            ending,
            self._answers.decode("ascii", "replace").split("\n")[1:-1],
            self._seat.had_company,
            self._shortage or bool(self._door and self._door.had_strangers),
            self._meter.stalled,
            self._meter.cpu,
            *(each.decode(errors="replace") for each in (self._stdout, self._stderr)),
        )
