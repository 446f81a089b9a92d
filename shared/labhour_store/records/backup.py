"""The whole class as one file, and back.

A backup is gzipped JSON Lines: a header with the format, a line for each key of keys.py, for each blob
and for each event, and last the SHA-256 of all the lines before. It holds no Redis dump, so it opens under
any Redis.
"""

import base64
import gzip
import hashlib
import json
import logging
import secrets
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

from redis.exceptions import DataError, OutOfMemoryError, ResponseError

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.limits import MIB
from labhour_store import Store, StoreError
from labhour_store.keys import FORMAT, PREFIX, key
from labhour_store.ledger import iso
from labhour_store.records.migrations import upgrade
from labhour_store.records.snapshot import snapshot
from labhour_store.refusals import refusal

log = logging.getLogger("labhour.store")

_STAGING = "restoring:"
_LINE_BYTES = 64 * MIB
_BATCH_BYTES = MIB // 4
# Records are staged before the checksum is read, so Redis may be the first to notice a damaged one.
_DAMAGE = (
    *(OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, RecursionError),
    *(DataError, ResponseError),
)


def dump(store: Store) -> Iterator[bytes]:
    """The file, in pieces."""
    packer, checksum = zlib.compressobj(wbits=31), hashlib.sha256()
    for line in _lines(store):
        checksum.update(line + b"\n")
        if piece := packer.compress(line + b"\n"):
            yield piece
    yield packer.compress(compact({"sha256": checksum.hexdigest()}).encode() + b"\n") + packer.flush()


def _lines(store: Store) -> Iterator[bytes]:
    store.ledger.flush()
    try:
        store.transcripts.seal(idle_seconds=0)
    except (Refusal, OutOfMemoryError):
        log.warning("the disk or Redis is full, so the latest transcripts are not in the backup")
    keys, last_id = snapshot(store.db, store.ledger)
    yield compact({"labhour_backup": FORMAT, "at": iso(store.db.now())}).encode()
    blobs: set[str] = set()
    for name, (kind, value) in keys.items():
        yield json.dumps({"key": name.removeprefix(PREFIX), "type": kind, "value": value}).encode()
        blobs.update(value if name.startswith(key("blobs:")) else ())
    for name in sorted(blobs):
        if (data := _blob(store, name)) is not None:
            yield compact({"blob": name, "data": base64.b64encode(data).decode()}).encode()
    for entry_id, fields in store.ledger.entries(last_id):
        yield compact({"event": entry_id, **fields}).encode()


def _blob(store: Store, name: str) -> bytes | None:
    """A failing disk is when a backup is needed most, so one that it has lost is left out. Audit names it."""
    try:
        return store.blobs.get(name)
    except Refusal:
        if name not in store.blobs.kept():
            message = "Data was removed during the backup. Run it again."
            raise Refusal("backup_interrupted", message, 409) from None
    log.warning("a lost file is not in the backup", extra={"fields": {"blob": name}})
    return None


def restore(store: Store, file: IO[bytes]) -> dict[str, int]:
    """Load a backup of any format into an empty store, whole or not at all. Returns what it held."""
    db = store.db
    not_empty = Refusal(
        "not_empty", "This stack already has a class. Back it up and run `labhour purge` first.", 409
    )
    if db.redis.exists(key("roll"), key("exercises")):
        raise not_empty
    staging = f"{_STAGING}{secrets.token_hex(4)}:"
    try:
        _stage(store, file, staging)
        upgrade(db, store.blobs, staging)
        if not db.run("swap_in", {"staging": staging}, on=db.binary):
            raise not_empty
    finally:
        with suppress(StoreError):
            for name in db.redis.scan_iter(f"{staging}*", count=5000):
                db.redis.unlink(name)
    sizes = db.redis.pipeline().llen(key("roll")).llen(key("exercises")).xlen(key("ledger")).execute()
    return dict(zip(("students", "exercises", "events"), sizes, strict=True))


def _stage(store: Store, file: IO[bytes], staging: str) -> None:
    """The blobs of a backup that is refused are nobody's, and are collected."""
    batch, batched = store.db.binary.pipeline(transaction=False), 0
    try:
        for size, record in _records(file):
            if "blob" in record:
                store.blobs.write(base64.b64decode(record["data"]))
                continue
            _write(batch, staging, record)
            if (batched := batched + size) > _BATCH_BYTES:
                batch.execute()
                batched = 0
        batch.execute()
    except OutOfMemoryError:
        raise
    except _DAMAGE:
        message = (
            "This file is not a labhour backup, or it is damaged, cut short or unpacked (if so, gzip it "
            "again). Nothing was changed."
        )
        raise Refusal("invalid_backup", message) from None


def _records(file: IO[bytes]) -> Iterator[tuple[int, Any]]:
    with gzip.GzipFile(fileobj=file, mode="rb") as lines:
        header = lines.readline(_LINE_BYTES)
        if json.loads(header)["labhour_backup"] > FORMAT:
            raise Refusal("data_too_new", refusal("data_too_new").message)
        checksum = hashlib.sha256(header)
        while "sha256" not in (record := json.loads(line := lines.readline(_LINE_BYTES))):
            checksum.update(line)
            yield len(line), record
        if record["sha256"] != checksum.hexdigest() or lines.read(1):
            raise ValueError("checksum")


def _write(batch: Any, staging: str, record: Mapping[str, Any]) -> None:
    if "event" in record:
        trail = f"{record['exercise']}:{record['student']}"
        fields = {name: value for name, value in record.items() if name != "event"}
        batch.xadd(f"{staging}ledger", fields, id=record["event"])
        batch.rpush(f"{staging}trail:{trail}", record["event"]).sadd(f"{staging}trails", trail)
        return
    if "packet" in record:  # format 1
        batch.set(f"{staging}packet:{record['packet']}", base64.b64decode(record["zip"]))
        return
    name, value = staging + record["key"], record["value"]
    command = {"string": "SET", "hash": "HSET", "set": "SADD", "list": "RPUSH", "zset": "ZADD"}[
        record["type"]
    ]
    # ZRANGE gives member then score, and ZADD takes them the other way round.
    words = [value] if command == "SET" else value[::-1] if command == "ZADD" else value
    batch.execute_command(command, name, *(str.encode(word, errors="surrogateescape") for word in words))
