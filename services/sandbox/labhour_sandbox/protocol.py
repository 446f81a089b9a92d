"""What crosses the socket, and both ends of that exchange.

The grader sends a job as one line of JSON, which has the size of each file, and then the files' bytes. Until
its result comes back as another line, the supervisor sends a bare newline each second. A newline may carry a
file descriptor: a connection that the job has made to its relay, which the grader then serves. The grader may
answer a newline with a number of seconds in all that are not to count against the job.
"""

import json
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

MESSAGE_BYTES = 16 * 1024 * 1024
SILENT_SECONDS = 40
RELAY = "http://relay.invalid"
"""At the start of an agent's variable, this becomes the address of its relay."""

Lane = Literal["quick", "slow", "agent"]
SEATS: dict[Lane, int] = {"quick": 4, "slow": 2, "agent": 8}

Ending = Literal[
    "finished",
    "out_of_time",
    "too_much_output",
    "too_much_memory",
    "too_much_disk",
    "too_many_requests",
    "never_started",
    "starved",
]
"""The last two are not the job's doing. A starved job was ready to run, and got no processor."""


class Job(NamedTuple):
    files: dict[str, bytes]
    """By relative path."""
    task: dict[str, Any]
    """One of `{"tests": [module]}`, `{"pytest": [path]}`, `{"calls": [{module, function, args}]}`
    and, in the agent lane, `{"command": [word], "env": {name: value}}`."""
    seconds: float
    lane: Lane = "quick"
    alone: bool = False

    def sizes(self) -> dict[str, int]:
        return {path: len(data) for path, data in self.files.items()}


class Result(NamedTuple):
    ending: Ending
    answers: list[str]
    """The lines that the job wrote to its answer pipe. Students' code can write there too."""
    had_company: bool = False
    shortage: bool = False
    """While it ran, something that all jobs share ran short."""
    stalled: bool = False
    """The supervisor stood still for seconds, so timers in the code itself may have run out."""
    cpu_seconds: float = 0
    stdout: str = ""
    stderr: str = ""
    """The ends of both."""

    @property
    def crowded(self) -> bool:
        """Another job may have spoiled this run."""
        return self.had_company and self.shortage and self.ending in ("finished", "out_of_time")


class Installed(NamedTuple):
    """What a job can import, besides the standard library."""

    packages: list[str]
    modules: list[str]


class Passage(Protocol):
    def serve(self, connection: socket.socket) -> None:
        """Take over a connection of the job's, and return at once."""

    def waited(self) -> float:
        """The seconds so far that are not to count against the job."""


class Unavailable(Exception):
    """The sandbox gave no result. This says nothing about the job."""


class AskerLeft(Exception):
    pass


class Asker:
    """The supervisor's end."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._unread = b""
        self.credit = 0.0

    def job(self) -> Job | None:
        """None for an empty message. Raises ValueError for one that was cut short."""
        with self._connection.makefile("rb") as stream:
            if not (message := json.loads(stream.readline(MESSAGE_BYTES))):
                return None
            job = Job(
                **message | {"files": {path: stream.read(size) for path, size in message["files"].items()}}
            )
        if job.sizes() != message["files"]:
            raise ValueError("cut short")
        return job

    def fileno(self) -> int:
        return self._connection.fileno()

    def beat(self, *passed: socket.socket) -> None:
        try:
            socket.send_fds(self._connection, [b"\n"], [each.fileno() for each in passed])
        except OSError:
            raise AskerLeft from None

    def listen(self) -> None:
        try:
            data = self._connection.recv(4096)
        except OSError:
            raise AskerLeft from None
        if not data:
            raise AskerLeft
        *lines, self._unread = (self._unread + data).split(b"\n")
        self.credit = float(lines[-1]) if lines else self.credit

    def answer(self, reply: Result | Installed) -> None:
        with suppress(OSError):
            self._connection.sendall(json.dumps(reply._asdict()).encode() + b"\n")


def run(path: Path, job: Job, relay: Passage | None = None) -> Result:
    message = job._asdict() | {"files": job.sizes()}
    result = Result(**_exchange(path, message, SILENT_SECONDS, relay, job.files.values()))
    if result.ending == "never_started":
        raise Unavailable("it could not start the job")
    if result.ending == "starved":
        raise Unavailable("the machine was too busy")
    return result


def installed(path: Path) -> Installed | None:
    """None if no sandbox answers. An empty message is answered at once, however many jobs are waiting."""
    try:
        return Installed(**_exchange(path, {}, 5))
    except Unavailable:
        return None


def is_up(path: Path) -> bool:
    return installed(path) is not None


@contextmanager
def _connected(path: Path, seconds: int) -> Iterator[socket.socket]:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(seconds)
            connection.connect(str(path))
            yield connection
    except TimeoutError:
        raise Unavailable("it did not answer in time") from None
    except (OSError, ValueError):
        raise Unavailable("it is not running, or it stopped during the job") from None


def _exchange(
    path: Path,
    message: dict[str, Any],
    patience: int,
    relay: Passage | None = None,
    files: Iterable[bytes] = (),
) -> Any:
    with _connected(path, patience) as connection:
        for piece in (json.dumps(message).encode() + b"\n", *filter(None, files)):
            connection.sendall(piece)
        reply = b""
        while not reply.endswith(b"\n"):
            data, passed = _next_bytes(connection, patience)
            reply = (reply + data).lstrip()
            for each in passed:
                relay.serve(each) if relay else each.close()
            if message.get("lane") == "agent" and not reply:
                with suppress(OSError):  # the result is on its way
                    connection.sendall(b"%.2f\n" % (relay.waited() if relay else 0))
        return json.loads(reply)


def _next_bytes(connection: socket.socket, patience: int) -> tuple[bytes, list[socket.socket]]:
    """Waits a second at a time, so that a stall of the whole machine uses up only one."""
    connection.settimeout(1)
    for _ in range(patience):
        with suppress(TimeoutError):
            data, descriptors, _, _ = socket.recv_fds(connection, 1024 * 1024, 1)
            if not data:
                raise ConnectionError
            return data, [socket.socket(fileno=each) for each in descriptors]
    raise TimeoutError
