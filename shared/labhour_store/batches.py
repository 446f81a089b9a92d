"""Scripts that are asked for at the same time go to Redis in one write, and share one sync of its log."""

import os
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from hiredis import pack_command
from redis import RedisError, ResponseError
from redis.commands.core import Script
from redis.exceptions import NoScriptError


class _Request:
    def __init__(self, script: Script, args: list[Any]) -> None:
        self.script, self.args = script, args
        self.reply: Any = None
        self.done = threading.Lock()
        self.done.acquire()


class Batches:
    """A thread of its own talks to Redis, so a caller that is interrupted takes no one else's reply with it.

    Under gevent that thread is a greenlet.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._asked: SimpleQueue[_Request | None] = SimpleQueue()
        self._sender: threading.Thread | None = None
        self._sending_in: int | None = None
        """A process id, since a fork has no sender. Under gevent, `is_alive` costs a round of the loop."""
        self._starting = threading.Lock()

    def send(self, script: Script, args: list[Any]) -> _Request:
        """Ask, and do not wait."""
        if self._sending_in != os.getpid():
            self._start()
        request = _Request(script, args)
        self._asked.put(request)
        return request

    def run(self, script: Script, args: list[Any]) -> Any:
        request = self.send(script, args)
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
        try:
            while first := self._asked.get():
                self._answer([first, *self._waiting()])
        finally:
            self._sending_in = None

    def _answer(self, batch: list[_Request]) -> None:
        try:
            self._exchange(batch)
        except Exception as error:
            # Those who came meanwhile would only wait out the same timeout again.
            batch += self._waiting() if isinstance(error, RedisError) else []
            for request in batch:
                request.reply = error
        for request in batch:
            request.done.release()

    def _waiting(self) -> list[_Request]:
        found: list[_Request] = []
        with suppress(Empty):
            while request := self._asked.get_nowait():
                found.append(request)
            self._asked.put(None)
        return found

    def _exchange(self, batch: list[_Request]) -> None:
        """A script that Redis did not know has not run, so it alone may be sent again."""
        self._pipe(batch, [("EVALSHA", one.script.sha, 0, *one.args) for one in batch])
        if unknown := [one for one in batch if isinstance(one.reply, NoScriptError)]:
            self._pipe(unknown, [("EVAL", one.script.script, 0, *one.args) for one in unknown])

    def _pipe(self, batch: list[_Request], commands: list[tuple[Any, ...]]) -> None:
        pool = self._client.connection_pool
        connection = pool.get_connection()
        try:
            connection.send_packed_command([b"".join(map(pack_command, commands))], check_health=False)
            for request in batch:
                try:
                    request.reply = connection.read_response()
                except ResponseError as error:
                    request.reply = error
        except BaseException:
            connection.disconnect()  # or the next batch would read this one's replies
            raise
        finally:
            pool.release(connection)
