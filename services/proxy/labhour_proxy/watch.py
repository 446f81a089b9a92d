"""Interrupts a call when its client leaves or its deadline passes, wherever it is waiting."""

import errno
import socket
from contextlib import closing, suppress
from typing import Any, Literal, Self

import gevent

from labhour_core.errors import Refusal
from labhour_proxy.relay import Pieces

Cause = Literal["disconnected", "timed_out"]

_READABLE = 1


class Interrupted(BaseException):
    """Not an Exception, so that no library on the way up mistakes it for a failure of its own."""


class Watch:
    """Both watchers are the event loop's own, and cost no greenlet."""

    def __init__(self, client: socket.socket) -> None:
        self._client = client
        self._greenlet = gevent.getcurrent()
        self._loop = gevent.get_hub().loop
        self._watchers: list[Any] = [self._loop.io(client.fileno(), _READABLE)]
        self._sending = False
        self.outcome: Cause | None = None
        self.was_sending = False
        """It was the client that the call was waiting for when it was interrupted."""
        self._may_repeat = True

    def __enter__(self) -> Self:
        self._watchers[0].start(self._on_readable)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        if kind is Interrupted and (refusal := self.refusal()):
            raise refusal from None

    def refusal(self) -> Refusal | None:
        """What the client is told, if the call was interrupted."""
        if self.outcome == "timed_out":
            message = "This call passed its envelope's timeout_seconds. Ask for less, or allow more time."
            return Refusal("call_timed_out", message, 504, retry=self._may_repeat)
        return Refusal("disconnected", "The client closed its connection.", 499) if self.outcome else None

    def stop(self) -> None:
        while self._watchers:
            watcher = self._watchers.pop()
            watcher.stop()
            watcher.close()

    def set_deadline(self, seconds: float, may_repeat: bool) -> None:
        """A call that passes it `may_repeat` unless upstream would bill for each time."""
        self._may_repeat = may_repeat
        timer = self._loop.timer(seconds)
        self._watchers.append(timer)
        timer.start(self._interrupt, "timed_out", update=True)

    def clear_deadline(self) -> None:
        self._watchers[-1].stop()

    def send(self, pieces: Pieces) -> Pieces:
        """Hand each piece to the server, which may block on a client that has stopped reading."""
        with closing(pieces):
            for piece in pieces:
                self._sending = True
                try:
                    yield piece
                except GeneratorExit:
                    self.outcome = self.outcome or "disconnected"
                    raise
                self._sending = False

    def _on_readable(self) -> None:
        self._watchers[0].stop()
        with suppress(OSError):
            if self._client.recv(1, socket.MSG_PEEK):
                return  # A pipelined request, not a goodbye.
        self._interrupt("disconnected")

    def _interrupt(self, outcome: Cause) -> None:
        self.stop()
        self.outcome, self.was_sending = outcome, self._sending
        if self._sending:
            # This lands in gunicorn's write. It takes it for a lost client, and closes our generator.
            self._greenlet.throw(BrokenPipeError(errno.EPIPE, outcome))
        else:
            self._greenlet.throw(Interrupted())
