"""The server on the socket: a thread for each connection, a job for each message."""

import os
import signal
import socket
import socketserver
import sys
import sysconfig
import threading
from contextlib import suppress
from pathlib import Path

from labhour_sandbox import cells, jobs
from labhour_sandbox.protocol import SEATS, Asker, AskerLeft, Installed, Job, Result
from labhour_sandbox.seats import Seats

MESSAGE_SECONDS = 30


class Supervisor(socketserver.ThreadingUnixStreamServer):
    request_queue_size = 128
    timeout = 0.2

    def __init__(self, path: Path, trusted: bool) -> None:
        self._cell = cells.trusted if trusted else cells.isolated
        self._seats = Seats(SEATS, cells.GIVEN_BYTES)
        self._installed = _installed()
        self._stopping = threading.Event()
        self._status = 0
        if path.is_socket():
            path.unlink()
        # In the container the socket's group is the grader's, and no job is in it.
        umask = os.umask(0o177 if trusted else 0o117)
        super().__init__(str(path), socketserver.BaseRequestHandler)
        os.umask(umask)

    def serve(self) -> int:
        """Runs until a signal or a failed sweep, and gives the exit status."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopping.set())
        with self:
            while not self._stopping.is_set():
                self.handle_request()
        return self._status

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        request.settimeout(MESSAGE_SECONDS)
        asker = Asker(request)
        try:
            job = asker.job()
        except (OSError, ValueError, TypeError, LookupError):
            return
        with suppress(AskerLeft):
            reply = self._run(job, asker) if job else self._installed
            # A job that was cut short by our own stop has no result: the grader must not judge it.
            if not self._stopping.is_set():
                asker.answer(reply)

    def _run(self, job: Job, asker: Asker) -> Result:
        given = cells.Usage.of(job.sizes())
        with self._seats.take(job.lane, job.alone, asker.beat, given.size) as seat:
            if self._stopping.is_set():
                raise AskerLeft
            try:
                with self._cell(job.lane) as cell:
                    return jobs.run(job, cell._replace(given=given), seat, asker, self._stopping)
            except cells.NotSwept as error:
                print(
                    f"Stopping, for a fresh container: a job was not cleared away: {error}", file=sys.stderr
                )
                self._status = 1
                self._stopping.set()
                raise AskerLeft from None


def _installed() -> Installed:
    """Read from the folders' names, since importlib.metadata opens a file for each package."""
    names = [entry.name for entry in Path(sysconfig.get_path("purelib")).glob("*")]
    packages = {name.partition("-")[0].replace("_", "-") for name in names if name.endswith(".dist-info")}
    modules = {name.partition(".")[0] for name in names if "." not in name or name.endswith((".py", ".so"))}
    return Installed(sorted(map(str.lower, packages)), sorted(modules))
