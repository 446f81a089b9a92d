"""An exercise's latest regrades and reruns, so that each can be undone."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_store.connection import Connection
from labhour_store.keys import key

_KEPT = 20


class PastRegrade(NamedTuple):
    began_at: int
    submissions: Sequence[str]


class Regrades:
    def __init__(self, db: Connection) -> None:
        self._redis = db.redis

    def keep(self, exercise: str, regrade: PastRegrade) -> None:
        """In place of any that began then. One with no submissions is forgotten."""
        name, change = key("regrades", exercise), self._redis.pipeline()
        change.zremrangebyscore(name, regrade.began_at, regrade.began_at)
        if regrade.submissions:
            change.zadd(name, {compact(regrade): regrade.began_at}).zremrangebyrank(name, 0, -_KEPT - 1)
        change.execute()

    def newest_first(self, exercise: str) -> list[PastRegrade]:
        return [
            PastRegrade(*json.loads(one)) for one in self._redis.zrevrange(key("regrades", exercise), 0, -1)
        ]
