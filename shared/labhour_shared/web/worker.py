"""gunicorn's gevent worker, with a stop that waits for requests but not for idle connections."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gevent
from gunicorn.workers.ggevent import GeventWorker


class Worker(GeventWorker):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._idle: dict[Any, gevent.Timeout] = {}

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
