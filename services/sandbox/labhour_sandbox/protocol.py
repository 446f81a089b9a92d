"""What crosses the socket: one line of JSON each way, and both ends of that exchange."""

import json
import socket
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

MESSAGE_BYTES = 16 * 1024 * 1024

Ending = Literal["finished", "out_of_time", "too_much_output", "never_started"]


class Job(NamedTuple):
    files: dict[str, str]
    """Base64, by relative path."""
    task: dict[str, Any]
    """`{"tests": [module]}` or `{"calls": [{module, function, args}]}`."""
    seconds: int
    alone: bool = False


class Result(NamedTuple):
    ending: Ending
    answers: list[str]
    """The lines that the job wrote to its answer pipe. Patched code can write there too."""
    had_company: bool


class Unavailable(Exception):
    """The sandbox gave no result. This says nothing about the job."""


def send(connection: socket.socket, message: dict[str, Any]) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def receive(connection: socket.socket) -> Any:
    """Raises ValueError for a message that was cut short."""
    with connection.makefile("rb") as stream:
        return json.loads(stream.readline(MESSAGE_BYTES))


def _exchange(path: Path, message: dict[str, Any], timeout: float) -> Any:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(str(path))
            send(connection, message)
            return receive(connection)
    except TimeoutError:
        raise Unavailable("it did not answer in time") from None
    except (OSError, ValueError):
        raise Unavailable("it is not running, or it stopped during the job") from None


def run(path: Path, job: Job, deadline: float) -> Result:
    """The deadline is on `time.monotonic`."""
    return Result(**_exchange(path, job._asdict(), max(deadline - time.monotonic(), 0.001)))


def is_up(path: Path) -> bool:
    """An empty message is answered at once, however many jobs are waiting."""
    try:
        _exchange(path, {}, timeout=5)
    except Unavailable:
        return False
    return True
