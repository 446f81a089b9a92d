"""How the proxy and the tool server put their own failures, and Redis's, on each episode's record."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NoReturn

from labhour_store.connection import Connection, StoreError
from labhour_store.keys import FORMAT, key
from labhour_store.work.attempts import Attempts

log = logging.getLogger("labhour.store")

Service = Literal["proxy", "tools"]

OUR_REFUSALS = ("store_unavailable", "blob_lost", "data_too_new", "internal_error")
_EVERY_SECONDS = 0.25
_MOST_REMEMBERED = 20_000


class Pulse:
    """A service that has just started, or stood still, cannot know whom it let down. So all are told."""

    def __init__(
        self, db: Connection, attempts: Attempts, service: Service, has_live: bool | None = None
    ) -> None:
        """The proxy says whether the class `has_live` model for chat."""
        self._db = db
        self._attempts = attempts
        self._given = {"service": service, "has_live": None if has_live is None else str(int(has_live))}
        self._last: tuple[int, float] | None = None
        """Its last beat, by Redis's clock and by this process's."""
        self._failed: dict[str, int] = {}
        self._had_gap = False

    def fail(self, session_id: str) -> None:
        """A request of this session's was not served, through no fault of its own."""
        if session_id and len(self._failed) < _MOST_REMEMBERED:
            at, then = self._last or (0, time.monotonic())
            self._failed.setdefault(session_id[:64], at + int((time.monotonic() - then) * 1000))
            with suppress(StoreError):
                self.beat()

    def begin(self) -> None:
        """Before a request is served, so that an episode which begins here is not told of this start."""
        if self._last is None:
            with suppress(StoreError):
                self.beat()

    def beat(self) -> None:
        """When this returns, all that the service knows is on record."""
        if self._last is None and self._awaits_upgrade():
            return
        failed = dict(self._failed)
        now, gap = self._db.decide(
            "beat", self._given | {"since": self._last and self._last[0], "failed": failed}
        )
        self._last, self._had_gap = (now, time.monotonic()), self._had_gap or gap
        for session_id in failed:
            self._failed.pop(session_id, None)
        if self._had_gap:
            self._attempts.hinder_laptops()
            self._had_gap = False

    def _awaits_upgrade(self) -> bool:
        """A service starts before the migration ends, and must not read attempts of an earlier format."""
        found, unfinished = self._db.redis.mget(key("format"), key("upgrading"))
        return bool(unfinished) or int(found or FORMAT) < FORMAT

    def run(self, sleep: Callable[[float], object]) -> NoReturn:
        while True:
            try:
                with suppress(StoreError):
                    self.beat()
            except Exception:  # With no pulse, every later episode would be an `error`.
                log.exception("a beat failed")
            sleep(_EVERY_SECONDS)


def note_absence(db: Connection, service: Service, session_id: str) -> None:
    """For a service that is away when an episode ends, and so cannot say so in time."""
    db.decide("beat", {"service": service, "away": session_id, "failed": {}})
