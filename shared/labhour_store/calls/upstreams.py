"""What the class's calls have learned of the upstreams."""

import json
from typing import NamedTuple

from labhour_store.connection import Connection
from labhour_store.keys import key


class Trouble(NamedTuple):
    """A model's latest call failed in a way that the instructor must mend."""

    model: str
    status: int | None
    code: str
    """The upstream's own."""
    at: int


class Upstreams:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def troubles(self) -> list[Trouble]:
        found = self._db.redis.hgetall(key("troubles"))
        return [Trouble(model, **json.loads(found[model])) for model in sorted(found)]

    def clear(self, model: str) -> None:
        """The model has answered."""
        self._db.redis.hdel(key("troubles"), model)

    def holds(self) -> dict[str, int]:
        """For each upstream that has asked for a pause, the milliseconds that are left of it."""
        now = self._db.now()
        ends = self._db.redis.zrangebyscore(key("holds"), f"({now}", "+inf", withscores=True)
        return {upstream: int(end) - now for upstream, end in ends}
