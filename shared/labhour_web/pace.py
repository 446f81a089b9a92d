"""Slowing down whoever floods a service, before their request is read, so that no one else feels it.

Refusing would not do: a loop that is refused at once only goes round faster.
"""

from collections.abc import Callable, Hashable
from time import monotonic, sleep
from weakref import WeakKeyDictionary
from wsgiref.types import WSGIEnvironment

from flask import Flask
from werkzeug.wsgi import get_content_length

from labhour_core.limits import MIB, MODEL_REQUEST_BYTES
from labhour_web.direct import current_environ

PACE_REQUESTS_PER_SECOND = 50
PACE_BYTES_PER_SECOND = 1 * MIB
PACE_BURST_SECONDS = 2  # of that pace, which may be sent at once
PACE_LONGEST_WAIT_SECONDS = 10

Lane = tuple[str, float]
"""Whose a request is, and how many times the usual pace they may go."""

_MOST_REMEMBERED = 16384
# A whole class can share one address. A connection that has made this many requests is taken for a loop's,
# and paced apart from the rest of that address.
_BUSY_CONNECTION = 20


class Pace:
    """Each request puts its sender in debt for its share of a second, and time pays the debt off."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._paid_off_at: dict[Hashable, float] = {}

    def charge(self, who: Hashable, seconds: float) -> float:
        """Returns how long this request must wait, for the debt that went before it."""
        now = self._clock()
        if len(self._paid_off_at) > _MOST_REMEMBERED:
            self._paid_off_at = {one: at for one, at in self._paid_off_at.items() if at > now}
        debt = max(self._paid_off_at.get(who, now) - now, 0)
        self._paid_off_at[who] = now + min(debt + seconds, PACE_BURST_SECONDS + PACE_LONGEST_WAIT_SECONDS)
        return max(debt - PACE_BURST_SECONDS, 0)


def pace_requests(app: Flask, lane_of_request: Callable[[], Lane | None]) -> Callable[[], None]:
    """A request that is nobody's is paced with the others from its address.

    Returns the app's new hook, for a direct route to call.
    """
    pace = Pace()
    made: WeakKeyDictionary[object, int] = WeakKeyDictionary()

    def stranger(environ: WSGIEnvironment) -> tuple[Hashable, float]:
        address, connection = environ.get("REMOTE_ADDR"), environ.get("gunicorn.socket")
        if connection is None:
            return address, 1
        made[connection] = made.get(connection, 0) + 1
        return (address, made[connection] > _BUSY_CONNECTION), 1

    @app.before_request
    def wait() -> None:
        environ = current_environ()
        if environ["PATH_INFO"] == "/healthz":
            return
        who, scale = lane_of_request() or stranger(environ)

        def charge(size: int, seconds: float = 0) -> float:
            return pace.charge(who, (seconds + size / PACE_BYTES_PER_SECOND) / scale)

        # A chunked body's size is known only once it has been read.
        environ["labhour.charge_for_bytes"] = charge
        size = min(get_content_length(environ) or 0, MODEL_REQUEST_BYTES)
        if seconds := charge(size, 1 / PACE_REQUESTS_PER_SECOND):
            sleep(seconds)

    return wait
