"""gunicorn's gevent worker, tuned, and with a stop that waits for requests but not for idle connections."""

import gc
import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import gevent
from gevent import monkey
from gunicorn import util
from gunicorn.http import wsgi
from gunicorn.workers.ggevent import GeventWorker


class Response(wsgi.Response):  # type: ignore[misc]
    headers_sent: bool

    def write(self, arg: bytes) -> None:
        """A whole reply leaves with its headers, in one write, and wakes its client once."""
        whole = self.status_code == 200 and self.req.method == "POST" and self.response_length == len(arg)
        if self.headers_sent or not whole:
            super().write(arg)
            return
        lines = [*self.default_headers(), *[f"{name}: {value}\r\n" for name, value in self.headers], "\r\n"]
        self.headers_sent, self.sent = True, len(arg)
        self.sock.sendall("".join(lines).encode("latin-1") + arg)


class Worker(GeventWorker):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._idle: dict[Any, gevent.Timeout] = {}

    def patch(self) -> None:
        super().patch()
        # redis-py and the proxy poll a pooled connection before each use, and only with a timeout of 0.
        # gevent's poll would make that a round of the event loop, behind every other request.
        select.poll = monkey.get_original("select", "poll")  # type: ignore[misc]
        wsgi.Response = Response
        date_of = lru_cache(maxsize=1)(util.http_date)
        util.http_date = lambda timestamp=None: date_of(int(timestamp or time.time()))
        # gunicorn looks up a dozen settings for each request, each through two calls.
        self.cfg.__dict__.update({name: setting.get() for name, setting in self.cfg.settings.items()})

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
