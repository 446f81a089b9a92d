"""The server on the socket: a thread for each connection, a job for each message."""

import os
import select
import signal
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from pathlib import Path

from labhour_sandbox import cells, jobs
from labhour_sandbox.protocol import Job, Result, receive, send
from labhour_sandbox.turns import Turns

JOBS_AT_ONCE = 4
MESSAGE_SECONDS = 10


class Supervisor(socketserver.ThreadingUnixStreamServer):
    request_queue_size = 128
    timeout = 0.2

    def __init__(self, path: Path, trusted: bool) -> None:
        self._cell = cells.trusted if trusted else cells.isolated
        self._turns = Turns(JOBS_AT_ONCE)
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
        try:
            message = receive(request)
            job = Job(**message) if message else None
        except (OSError, ValueError, TypeError):
            return
        result = self._run(job, request) if job else None
        # A job that was cut short by our own stop has no result: the grader must not judge it.
        if not self._stopping.is_set():
            with suppress(OSError):
                send(request, result._asdict() if result else {})

    def _run(self, job: Job, asker: socket.socket) -> Result | None:
        with self._turns.take(job.alone) as turn:
            if self._stopping.is_set() or _has_left(asker):
                return None
            try:
                with self._cell() as cell:
                    ending, answers = jobs.run(job, cell, self._stopping)
            except cells.NotSwept as error:
                print(
                    f"Stopping, for a fresh container: a job was not cleared away: {error}", file=sys.stderr
                )
                self._status = 1
                self._stopping.set()
                return None
        return Result(ending, answers, turn.had_company)


def _has_left(asker: socket.socket) -> bool:
    """Nothing follows a message but the end of the connection."""
    return bool(select.select([asker], [], [], 0)[0])
