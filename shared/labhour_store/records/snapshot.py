"""Every lasting key at one instant, read while the class goes on.

The keys are copied a few at a time, while Redis reports which of them change. Writes are then paused for
just as long as it takes to copy the last changes again.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

from labhour_core.errors import Refusal
from labhour_store.connection import Connection
from labhour_store.keys import PREFIX, SHORT_LIVED, key
from labhour_store.ledger import Ledger

# The ledger only grows, so it is read afterwards, and the trails are rebuilt from it.
_SKIPPED = {*SHORT_LIVED, "ledger", "trail", "trails"}
_READ = {
    b"string": lambda batch, name: batch.get(name),
    b"hash": lambda batch, name: batch.hgetall(name),
    b"set": lambda batch, name: batch.smembers(name),
    b"list": lambda batch, name: batch.lrange(name, 0, -1),
    b"zset": lambda batch, name: batch.zrange(name, 0, -1, withscores=True, score_cast_func=bytes),
}
_BATCH = 200
# Redis ends a pause by itself after this long, so a console that stalls cannot stall the class.
_PAUSE_MS = 1000
_TRIES = 20


class Value(NamedTuple):
    type: str
    value: str | list[str]
    """Flat, as Redis gives it."""


def snapshot(db: Connection, ledger: Ledger) -> tuple[dict[str, Value], str]:
    """The keys, and the id of the last event that they stand for."""
    found: dict[str, Value] = {}
    with _watching(db) as changes:
        _copy(db, db.binary.scan_iter(key("*"), count=1000), found)
        for _ in range(_TRIES):
            _copy(db, changes.since_last_asked(), found)
            db.redis.client_pause(_PAUSE_MS, all=False)
            try:
                _copy(db, changes.since_last_asked(), found)
                last_id, late = ledger.last_id(), changes.since_last_asked()
            finally:
                db.redis.client_unpause()
            if not late:
                return found, last_id
            _copy(db, late, found)
    raise _interrupted()


def _copy(db: Connection, names: Iterable[bytes], into: dict[str, Value]) -> None:
    lasting = filter(_is_lasting, names)
    while some := list(islice(lasting, _BATCH)):
        batch = db.binary.pipeline(transaction=False)
        for name in some:
            into.pop(name.decode(), None)
            batch.type(name).pttl(name)
        told = batch.execute()
        kinds = {name: kind for name, kind, ttl in zip(some, told[::2], told[1::2], strict=True) if ttl == -1}
        # One that was made between the two questions has changed, and is copied again.
        kinds = {name: kind for name, kind in kinds.items() if kind != b"none"}
        for name, kind in kinds.items():
            _READ[kind](batch, name)
        for (name, kind), value in zip(kinds.items(), batch.execute(), strict=True):
            if value or value == b"":
                into[name.decode()] = Value(kind.decode(), _flat(kind, value))


def _is_lasting(name: bytes) -> bool:
    return name.decode().split(":")[1] not in _SKIPPED


def _flat(kind: bytes, value: Any) -> str | list[str]:
    if kind == b"string":
        return str(value, errors="surrogateescape")
    words = chain(*value.items()) if kind == b"hash" else chain(*value) if kind == b"zset" else value
    return [str(word, errors="surrogateescape") for word in words]


class _Changes:
    def __init__(self, listener: Any) -> None:
        self._listener = listener

    def since_last_asked(self) -> set[bytes]:
        """Redis answers a PING only after it has reported every earlier change."""
        self._listener.send_command("PING", check_health=False)
        names: set[bytes] = set()
        while (message := self._listener.read_response())[0] != b"pong":
            if message[2] is None:  # the store was purged
                raise _interrupted()
            names.update(message[2])
        return set(filter(_is_lasting, names))


@contextmanager
def _watching(db: Connection) -> Iterator[_Changes]:
    pool = db.binary.connection_pool
    listener = pool.get_connection()

    def ask(*words: object) -> Any:
        listener.send_command(*words)
        return listener.read_response()

    try:
        ask("CLIENT", "TRACKING", "ON", "REDIRECT", ask("CLIENT", "ID"), "BCAST", "PREFIX", PREFIX)
        ask("SUBSCRIBE", "__redis__:invalidate")
        yield _Changes(listener)
    finally:
        listener.disconnect()
        pool.release(listener)


def _interrupted() -> Refusal:
    return Refusal("backup_interrupted", "The class changed too much during the backup. Run it again.", 409)
