"""Whose a request is, for pacing it. Answers are remembered, so that a flood does not reach Redis."""

import time
from functools import lru_cache

from labhour_store.connection import Connection
from labhour_store.keys import digest

_REMEMBERED_SECONDS = 5


class Pacing:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._remembered = lru_cache(maxsize=8192)(self._ask)

    def of_key(self, api_key: str) -> tuple[str, float] | None:
        """For a session's key or a student's: whose it is, and how many times the usual pace they may go."""
        return self.of_session(digest(api_key)) if api_key else None

    def of_session(self, session_id: str) -> tuple[str, float] | None:
        return self._remembered(session_id[:64], time.monotonic() // _REMEMBERED_SECONDS)

    def _ask(self, key_digest: str, _period: float) -> tuple[str, float] | None:
        found = self._db.decide("whose", {"digest": key_digest})
        return (found["lane"], found["scale"]) if found else None
