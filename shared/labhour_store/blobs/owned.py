"""What is large and never changes, and whose it is.

A blob belongs to the class once its name is in a set `blobs:X:S`. Those sets are all that backup, restore,
audit, a rehearsal's removal and the collection of unused blobs go by.
"""

import time
from collections.abc import Set
from pathlib import Path
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.limits import UNUSED_BLOB_SECONDS
from labhour_store.blobs.folder import BlobFolder
from labhour_store.connection import Connection
from labhour_store.keys import FORMAT, key


class Blobs:
    def __init__(self, db: Connection, folder: Path | None) -> None:
        self._redis = db.redis
        self.folder = BlobFolder(folder)

    def put(self, data: bytes, *, exercise: str = "", student: str = "") -> str:
        """Store it for good, and return its name, which an event may then give."""
        name = self.write(data)
        self.keep(self._redis, name, exercise=exercise, student=student)
        return name

    def write(self, data: bytes) -> str:
        """Only put it on disk, for a caller that may yet be refused. `keep` it, or it is collected."""
        return self.folder.write(data)

    def keep(self, change: Any, *names: str, exercise: str = "", student: str = "") -> None:
        """As part of a transaction. A script does the same with SADD."""
        change.sadd(key("blobs", exercise, student), *names)

    def get(self, name: str) -> bytes:
        return self.folder.read(name)

    def kept(self) -> set[str]:
        return {name for owner in self._owners() for name in self._redis.sscan_iter(owner, count=1000)}

    def is_kept(self, name: str, *, exercise: str = "", student: str = "") -> bool:
        return bool(self._redis.sismember(key("blobs", exercise, student), name)) and self.folder.has(name)

    def lost(self) -> list[str]:
        """Those that are kept, but missing from the disk or damaged. It reads them all."""
        unreadable = set()
        for name in self.kept():
            try:
                self.get(name)
            except Refusal:
                unreadable.add(name)
        return sorted(unreadable & self.kept()) if unreadable else []

    def collect(self, unused_for_seconds: float = UNUSED_BLOB_SECONDS) -> int:
        """Remove the files that nothing keeps. Returns how many went."""
        # Only this format's sets can be trusted to name everything.
        if self._redis.mget(key("format"), key("upgrading")) != [str(FORMAT), None]:
            return 0
        unused_since = time.time() - unused_for_seconds
        return self.folder.remove_all_but(self.kept(), unused_since)

    def discard(self, names: Set[str]) -> None:
        """Remove at once those that nothing keeps, and that nobody has written again meanwhile."""
        unused_since = time.time()
        self.folder.remove(names - self.kept(), unused_since)

    def _owners(self) -> set[str]:
        return set(self._redis.scan_iter(key("blobs", "*"), count=1000))
