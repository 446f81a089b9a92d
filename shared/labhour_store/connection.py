"""Connections to Redis, and the Lua scripts in lua/."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from redis import BlockingConnectionPool, Redis, RedisError
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.exceptions import OutOfMemoryError
from redis.retry import Retry

from labhour_core import limits
from labhour_core.errors import Refusal
from labhour_core.jsonio import compact
from labhour_core.policy import Policy
from labhour_store.keys import FORMAT, SIMULATED
from labhour_store.refusals import refusal

StoreError = RedisError

WAITER_LASTS_MS = 6000
CLAIM_LASTS_MS = 10_000

_LUA = Path(__file__).parent / "lua"
_CONSTANTS = {
    "FORMAT": FORMAT,
    "SIMULATED": repr(SIMULATED),
    "WAITER_LASTS_MS": WAITER_LASTS_MS,
    "CLAIM_LASTS_MS": CLAIM_LASTS_MS,
    # From a call's deadline until its lease expires: time for a living proxy to settle it.
    "SETTLE_GRACE_MS": 1000,
    # How long a job may stand in RQ's queue before a second one is added in case it was lost.
    "JOB_LOST_MS": 20_000,
    "EVENT_OVERHEAD_BYTES": 300,
    "BOARD_POINTS": 300,
    "USUAL_CALLS_PER_MINUTE": Policy().calls_per_minute,
} | {name: value for name, value in vars(limits).items() if name.isupper()}


@cache
def _source(name: str) -> str:
    """A script, after the constants that it names, _common.lua and the files on its `uses` line."""
    own = (_LUA / f"{name}.lua").read_text()
    uses = re.match(r"-- uses: (.*)", own)
    parts = ["common", *(uses[1].split() if uses else ())]
    body = "\n".join([*((_LUA / f"_{part}.lua").read_text() for part in parts), own])
    constants = [f"local {word} = {value}" for word, value in _CONSTANTS.items() if word in body]
    return "\n".join([*constants, body])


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
    def __init__(self, url: str) -> None:
        self.url = url
        self.redis = client(url, 32)
        self.binary = client(url, 32, text=False, timeout=30)
        self.waiting = client(url, 8192)
        """For blocking reads, which hold a connection each."""
        self.jobs = client(url, 8, text=False, timeout=15)
        """RQ's."""
        self._scripts: dict[str, Script] = {}

    def run(self, name: str, given: Mapping[str, Any], *more: str | bytes, on: Any = None) -> Any:
        """Run a script, `on` a transaction or another client if one is given."""
        if name not in self._scripts:
            self._scripts[name] = self.redis.register_script(_source(name))
        present = {field: value for field, value in given.items() if value is not None}
        return self._scripts[name](args=[compact(present), *more], client=on)

    def decide(self, name: str, given: Mapping[str, Any], *more: str | bytes) -> Any:
        """Run a script that answers in JSON, and raise its refusal if it gives one."""
        reply = self.run(name, given, *more)
        answer = json.loads(reply) if isinstance(reply, str) else reply
        if isinstance(answer, dict) and "refused" in answer:
            raise refusal(answer["refused"], **answer.get("details", {}))
        return answer

    def now(self) -> int:
        seconds, microseconds = self.redis.time()
        return int(seconds * 1000 + microseconds // 1000)

    def close(self) -> None:
        for one in (self.redis, self.binary, self.waiting, self.jobs):
            one.connection_pool.disconnect()


def as_refusal(error: StoreError) -> Refusal:
    if "TOONEW" in str(error):
        return refusal("data_too_new")
    if isinstance(error, OutOfMemoryError) or "maxmemory" in str(error):
        message = (
            "The class's store is full, so nothing new is accepted. Nothing is lost. Tell the instructor."
        )
        return Refusal("store_unavailable", message, 503)
    return refusal("store_unavailable")
