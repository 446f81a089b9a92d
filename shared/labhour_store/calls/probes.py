"""One-time tokens, by which the proxy knows that a request to try the upstream comes from the console."""

import secrets

from labhour_store.connection import Connection
from labhour_store.keys import digest, key


class Probes:
    def __init__(self, db: Connection) -> None:
        self._redis = db.redis

    def issue(self) -> str:
        token = secrets.token_hex(16)
        self._redis.set(key("probe", digest(token)), 1, ex=30)
        return token

    def redeem(self, token: str) -> bool:
        return bool(self._redis.delete(key("probe", digest(token))))
