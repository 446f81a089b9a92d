"""gunicorn's gevent worker, tuned, and with a stop that waits for requests but not for idle connections."""

import gc
import select
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gevent
from gevent import monkey
from gunicorn import glogging
from gunicorn.workers.ggevent import GeventWorker


class Logger(glogging.Logger):  # type: ignore[misc]
    def access(self, *_: object) -> None:
        """app.py logs each request. gunicorn would build a line of its own before dropping it."""


class Worker(GeventWorker):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._idle: dict[Any, gevent.Timeout] = {}

    def patch(self) -> None:
        super().patch()
        # redis-py and urllib3 poll a pooled connection before each use, and only with a timeout of 0.
        # gevent's poll would make that a round of the event loop, behind every other request.
        select.poll = monkey.get_original("select", "poll")  # type: ignore[misc]

    def run(self) -> None:
        """The app is loaded, and the collector need not walk it again."""
        gc.freeze()
        gc.set_threshold(10_000)
        super().run()

    @contextmanager
    def timeout_ctx(self) -> Iterator[None]:
        """gunicorn waits for a connection's next request inside this."""
        with super().timeout_ctx() as timeout:
            self._idle[gevent.getcurrent()] = timeout
            try:
                yield
            finally:
                del self._idle[gevent.getcurrent()]

    def notify(self) -> None:
        """Called once a second, also while stopping."""
        super().notify()
        if not self.alive:
            for connection in self._idle:
                gevent.get_hub().loop.run_callback(self._time_out, connection)

    def _time_out(self, connection: Any) -> None:
        # A request may have arrived since the callback was queued.
        if connection in self._idle:
            connection.throw(self._idle[connection])
