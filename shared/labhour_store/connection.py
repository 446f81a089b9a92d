"""Connections to Redis, and the Lua scripts in lua/."""

import logging
from collections.abc import Mapping
from typing import Any

from msgspec.json import decode, encode
from redis import BlockingConnectionPool, Redis, RedisError
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.exceptions import DataError, OutOfMemoryError, ResponseError
from redis.retry import Retry

from labhour_core.errors import Refusal
from labhour_core.inputs.redaction import without_keys
from labhour_store.batches import BATCHED, Batches
from labhour_store.refusals import refusal
from labhour_store.scripts import link, place_of

log = logging.getLogger(__name__)

StoreError = RedisError

# Redis's words for when it is there and cannot serve: a long script runs, or its disk has failed.
_AWAY = ("BUSY", "MISCONF")


def client(url: str, connections: int, *, text: bool = True, timeout: float = 5) -> Any:
    """A client that never sends a command twice: a script whose reply was lost may well have run.

    It is untyped, since redis-py's annotations make every reply a union with an awaitable.
    """
    pool = BlockingConnectionPool.from_url(
        url,
        max_connections=connections,
        # Waiting for a connection means that this process is busy, not that Redis is away.
        timeout=30,
        socket_timeout=timeout,
        socket_connect_timeout=2,
        retry=Retry(NoBackoff(), 0),
        decode_responses=text,
        protocol=2,
    )
    return Redis(connection_pool=pool)


class Connection:
    def __init__(self, url: str, timeout: float = 5) -> None:
        self.url = url
        self.redis = client(url, 32, timeout=timeout)
        self._batches = Batches(self.redis.connection_pool, self._script)
        self.binary = client(url, 32, text=False, timeout=30)
        self.waiting = client(url, 8192)
        """For blocking reads, which hold a connection each."""
        self.jobs = client(url, 8, text=False, timeout=15)
        """RQ's."""
        self._scripts: dict[str, Script] = {}

    def run(self, name: str, given: Mapping[str, Any], *more: str | bytes, on: Any = None) -> Any:
        """Run a script, `on` a transaction or another client if one is given."""
        if on is None and name in BATCHED:
            return self._batches.run(name, _inputs(given), *more)
        return self._script(name)(args=[_inputs(given), *more], client=on)

    def send(self, name: str, given: Mapping[str, Any]) -> None:
        """Run a script without waiting for it, or learning whether it ran."""
        self._batches.send(name, _inputs(given))

    def _script(self, name: str) -> Script:
        if name not in self._scripts:
            self._scripts[name] = self.redis.register_script(link(name).source)
        return self._scripts[name]

    def decide(self, name: str, given: Mapping[str, Any], *more: str | bytes) -> Any:
        """Run a script that answers in JSON, and raise its refusal if it gives one."""
        reply = self.run(name, given, *more)
        answer = decode(reply) if isinstance(reply, str) else reply
        if isinstance(answer, dict) and "refused" in answer:
            raise refusal(answer["refused"], **answer.get("details", {}))
        return answer

    def require_space(self, size: int = 0) -> None:
        """Refuse a student's write once Redis is nearly full. In a script, use lua/lib/space.lua."""
        self.decide("require_space", {"bytes": size})

    def now(self) -> int:
        seconds, microseconds = self.redis.time()
        return int(seconds * 1000 + microseconds // 1000)

    def close(self) -> None:
        self._batches.close()
        for one in (self.redis, self.binary, self.waiting, self.jobs):
            one.connection_pool.disconnect()


def _inputs(given: Mapping[str, Any]) -> bytes:
    try:
        return encode({field: value for field, value in given.items() if value is not None})
    except UnicodeEncodeError as error:
        raise DataError(f"a script's input is not text: {error.reason}") from None


def as_refusal(error: StoreError) -> Refusal:
    """A fault of ours is logged here, with its cause."""
    if "TOONEW" in str(error):
        return refusal("data_too_new")
    if isinstance(error, OutOfMemoryError) or "maxmemory" in str(error):
        return refusal("store_full")
    if isinstance(error, ResponseError | DataError) and not any(word in str(error) for word in _AWAY):
        fields = {"cause": without_keys(str(error)), "place": place_of(str(error))}
        log.error("the store refused a command", extra={"fields": fields})
        return refusal("internal_error")
    return refusal("store_unavailable")
