"""Scripts that are asked for together run in Redis as one, lua/batch.lua, and share one sync of its log."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from hiredis import pack_command
from redis import ConnectionError, RedisError, ResponseError
from redis.commands.core import Script
from redis.exceptions import NoScriptError

BATCHED = ("screen", "admit", "settle", "withdraw", "defer", "reap")
"""The scripts of a call, which a busy proxy asks for many at a time."""


class _Request:
    def __init__(self, name: str, given: bytes, more: str | bytes = "") -> None:
        self.name, self.args = name, (given, more)
        self.reply: Any = None
        self.done = threading.Lock()
        self.done.acquire()


class Batches:
    """A thread of its own talks to Redis, so a caller that is interrupted takes no one else's reply with it.

    Under gevent that thread is a greenlet.
    """

    def __init__(self, pool: Any, script: Callable[[str], Script]) -> None:
        self._pool = pool
        self._script = script
        self._asked: SimpleQueue[_Request | None] = SimpleQueue()
        self._sender: threading.Thread | None = None
        self._sending_in: int | None = None
        """A process id, since a fork has no sender. Under gevent, `is_alive` costs a round of the loop."""
        self._starting = threading.Lock()

    def send(self, name: str, given: bytes, *more: str | bytes) -> _Request:
        """Ask, and do not wait."""
        if self._sending_in != os.getpid():
            self._start()
        request = _Request(name, given, *more)
        self._asked.put(request)
        return request

    def run(self, name: str, given: bytes, *more: str | bytes) -> Any:
        request = self.send(name, given, *more)
        request.done.acquire()
        if isinstance(request.reply, Exception):
            raise request.reply
        return request.reply

    def close(self) -> None:
        if self._sender and self._sender.is_alive():
            self._asked.put(None)
            self._sender.join()

    def _start(self) -> None:
        with self._starting:
            if self._sending_in != os.getpid():
                self._sender = threading.Thread(target=self._serve, daemon=True)
                self._sender.start()
                self._sending_in = os.getpid()

    def _serve(self) -> None:
        """On a connection of its own, since the pool's bookkeeping costs more than the exchange."""
        connection = self._pool.connection_class(**self._pool.connection_kwargs)
        try:
            while first := self._asked.get():
                self._answer(connection, [first, *self._waiting()])
        finally:
            self._sending_in = None
            connection.disconnect()

    def _answer(self, connection: Any, batch: list[_Request]) -> None:
        try:
            replies = self._exchange(connection, batch)
        except ResponseError as error:
            replies = [error] * len(batch)
        except Exception as error:
            connection.disconnect()  # or the next batch would read this one's replies
            # Those who came meanwhile would only wait out the same timeout again.
            batch += self._waiting() if isinstance(error, RedisError) else []
            replies = [error] * len(batch)
        for request, reply in zip(batch, replies, strict=True):
            request.reply = reply
            request.done.release()

    def _waiting(self) -> list[_Request]:
        found: list[_Request] = []
        with suppress(Empty):
            while request := self._asked.get_nowait():
                found.append(request)
            self._asked.put(None)
        return found

    def _exchange(self, connection: Any, batch: list[_Request]) -> Any:
        if len(batch) == 1:
            return [_evaluate(connection, self._script(batch[0].name), *batch[0].args)]
        script = self._script("batch")
        args = [arg for one in batch for arg in (one.name, *one.args)]
        return _evaluate(connection, script, script.sha, *args)


def _evaluate(connection: Any, script: Script, *args: str | bytes) -> Any:
    """A script that Redis did not know has not run, so only then is it sent again."""
    if _was_closed(connection):
        connection.disconnect()
    try:
        return _command(connection, "EVALSHA", script.sha, 0, *args)
    except NoScriptError:
        return _command(connection, "EVAL", script.script, 0, *args)


def _was_closed(connection: Any) -> bool:
    """By a Redis that has since restarted."""
    try:
        return bool(connection.can_read())
    except ConnectionError:
        return True


def _command(connection: Any, *words: Any) -> Any:
    connection.send_packed_command([pack_command(words)], check_health=False)
    return connection.read_response()
