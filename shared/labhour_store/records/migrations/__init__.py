"""Bringing stored data up to this release's format.

Step N makes format N of format N - 1. It works on the keys that begin with a prefix, so that the same step
serves a running class and a backup that is being restored. It may be killed anywhere and run again.
"""

import fcntl
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labhour_core.errors import Refusal
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection
from labhour_store.keys import FORMAT, PREFIX, key
from labhour_store.records.migrations import to_format_2, to_format_3
from labhour_store.refusals import refusal

log = logging.getLogger("labhour.store")

STEPS: dict[int, Callable[[Connection, Blobs, str], None]] = {2: to_format_2.run, 3: to_format_3.run}


def migrate(db: Connection, blobs: Blobs) -> None:
    """Returns once the class is of this format. While another process upgrades it, this one refuses."""
    found, unfinished = db.redis.mget(key("format"), key("upgrading"))
    if found is None:
        db.redis.setnx(key("format"), FORMAT)
    elif int(found) > FORMAT:
        raise refusal("data_too_new")
    elif unfinished or int(found) < FORMAT:
        with _alone(blobs):
            upgrade(db, blobs, PREFIX)


def upgrade(db: Connection, blobs: Blobs, prefix: str) -> None:
    held, progress = db.run("begin_upgrade", {"prefix": prefix}), f"{prefix}upgrading"
    for number in range(held + 1, FORMAT + 1):
        log.info("upgrading the class's data", extra={"fields": {"to_format": number}})
        STEPS[number](db, blobs, prefix)
        db.redis.set(progress, number)
    db.redis.delete(progress)


@contextmanager
def _alone(blobs: Blobs) -> Iterator[None]:
    """A lock on the folder that all services share, which the system frees however its holder dies."""
    with (blobs.folder.path / "upgrade.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = "The class's data is being upgraded. Try again in a moment."
            raise Refusal("store_unavailable", message, 503) from None
        yield
