"""The browsers that are signed in with each key. A cookie counts only while its login is here."""

import secrets

from labhour_core.limits import LOGIN_SECONDS
from labhour_store.connection import Connection
from labhour_store.keys import digest, key


class Logins:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def begin(self, key_digest: str) -> str:
        """A token for the cookie."""
        token = secrets.token_hex(16)
        self._db.run("sign_in", {"key": key_digest, "login": digest(token)})
        return token

    def holds(self, key_digest: str, token: str) -> bool:
        began = self._db.redis.zscore(key("logins", key_digest), digest(token))
        return began is not None and self._db.now() < began + LOGIN_SECONDS * 1000

    def end(self, key_digest: str, token: str) -> None:
        self._db.redis.zrem(key("logins", key_digest), digest(token))
