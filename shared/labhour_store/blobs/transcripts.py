"""The words of sessions whose exercise has `record = "full"`.

An entry is a JSON object, and is in its journal before the event that gives its id. Once a student has been
idle for a while, each session's entries become one blob. Recording never fails a call: an entry that cannot
be kept leaves only the reason in its event.
"""

import io
import json
import logging
import secrets
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from labhour_core import limits
from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_secrets
from labhour_core.transcripts.recording import Edit
from labhour_store.blobs.journal import Appender, Entry, Journals, Place, entries_in, pack
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection, StoreError
from labhour_store.keys import key
from labhour_store.ledger import Ledger

log = logging.getLogger("labhour.store")

OPENING = "0" * 16
"""The id of the entry with an episode's prompt and tools."""

_REMEMBERED_CHARS = 32 * limits.MIB
_REMEMBERED_SESSIONS = 2000


class Whose(NamedTuple):
    exercise: str
    student: str
    session: str
    attempt: bool = False


class _Last(NamedTuple):
    """What this process last recorded of a session."""

    id: str
    request: str
    place: Place


class Transcripts:
    def __init__(self, db: Connection, ledger: Ledger, blobs: Blobs) -> None:
        self._redis = db.redis
        self._ledger = ledger
        self._blobs = blobs
        self._last: OrderedDict[str, _Last] = OrderedDict()
        self._remembered = 0
        self._sealed: dict[tuple[str, str], tuple[int, int, float]] = {}

    @cached_property
    def _journals(self) -> Journals:
        return Journals(self._blobs.folder.path)

    def record(
        self, whose: Whose, fields: Mapping[str, Any], request: str | None = None, entry_id: str = ""
    ) -> str:
        """What the event is to say: the entry's id, or else `quota` or `disk`."""
        entry_id = entry_id or secrets.token_hex(8)
        try:
            if self._blobs.folder.free_bytes() < limits.TRANSCRIPT_RESERVE_BYTES:
                return "disk"
            with self._journals.appending(whose.exercise, whose.student) as journal:
                text = without_secrets(compact({"id": entry_id, **fields}))
                if request is not None:
                    request = without_secrets(request)
                    text = f'{text[:-1]},"request":{compact(self._edit(journal, whose.session, request))}}}'
                packed = pack(text.encode())
                # Practice leaves room for the episodes that are graded.
                quota = limits.STORED_TRANSCRIPT_BYTES * (2 if whose.attempt else 1)
                if self._sealed_bytes(whose, journal) + journal.size + len(packed) > quota:
                    return "quota"
                place = journal.add(whose.session, entry_id, packed)
        except (OSError, Refusal) as error:
            log.warning("a transcript's entry was not kept", extra={"fields": {"cause": str(error)}})
            return "disk"
        if request is not None:
            self._remember(whose.session, _Last(entry_id, request, place))
        return entry_id

    def entries(self, whose: Whose) -> dict[str, dict[str, Any]]:
        """By id, as far as one session may be read."""
        waiting = [
            one
            for one in self._journals.entries(whose.exercise, whose.student)
            if one.session == whose.session
        ]
        sealed = self._redis.hkeys(key("transcripts", whose.exercise, whose.student))
        blobs = sorted(field.split(":")[1:] for field in sealed if field.startswith(whose.session))
        found, left = {}, limits.TRANSCRIPT_READ_CHARS
        for line in chain(*(self._lines(name) for _, name in blobs), map(Entry.text, waiting)):
            if (left := left - len(line)) < 0:
                break
            if line:
                entry = json.loads(line)
                found[entry["id"]] = entry
        return found

    def seal(self, idle_seconds: float = limits.TRANSCRIPT_IDLE_SECONDS) -> None:
        """Make blobs of the journals that nobody has added to for so long. It may be killed and run again."""
        with self._journals.alone():
            for file in self._journals.set_aside(idle_seconds):
                self._seal(file)

    def drop(self, exercise: str, students: Sequence[str]) -> None:
        """Take these students' transcripts in an exercise off the disk."""
        with self._journals.alone():
            dropped: set[str] = set()
            for student in students:
                self._journals.remove(exercise, student)
                index = key("transcripts", exercise, student)
                if names := [field.rpartition(":")[2] for field in self._redis.hkeys(index)]:
                    self._redis.pipeline().srem(key("blobs", exercise, student), *names).delete(
                        index
                    ).execute()
                    dropped.update(names)
            self._blobs.folder.remove(dropped - self._blobs.kept())

    def purge(self, exercise: str, students: Sequence[str]) -> None:
        """As `drop`, at the instructor's word, which the ledger notes."""
        self.drop(exercise, students)
        change = self._redis.pipeline()
        self._ledger.note(change, "purge_transcripts", exercise=exercise)
        change.execute()

    def drop_journals(self) -> None:
        with self._journals.alone():
            self._journals.remove()

    def _edit(self, journal: Appender, session: str, request: str) -> Edit:
        last = self._last.get(session)
        if last and journal.has(last.place):
            return Edit.between(last.id, last.request, request)
        return Edit("", 0, request, 0)

    def _remember(self, session: str, last: _Last) -> None:
        old = self._last.pop(session, None)
        self._last[session] = last
        self._remembered += len(last.request) - (len(old.request) if old else 0)
        while self._remembered > _REMEMBERED_CHARS or len(self._last) > _REMEMBERED_SESSIONS:
            self._remembered -= len(self._last.popitem(last=False)[1].request)

    def _sealed_bytes(self, whose: Whose, journal: Appender) -> int:
        """It changes only when a journal ends, so Redis is asked at a new one's start, and now and then."""
        owner = (whose.exercise, whose.student)
        sealed, size, until = self._sealed.get(owner, (0, 0, 0))
        if journal.size <= size or time.monotonic() > until:
            try:
                sealed = sum(map(int, self._redis.hvals(key("transcripts", *owner))))
            except StoreError:
                return sealed
            until = time.monotonic() + limits.TRANSCRIPT_IDLE_SECONDS
        self._sealed[owner] = (sealed, journal.size, until)
        return sealed

    def _lines(self, name: str) -> Iterator[bytes]:
        try:
            blob = self._blobs.get(name)
        except Refusal:
            return
        yield from io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(blob))

    def _seal(self, file: Path) -> None:
        sessions: dict[str, list[Entry]] = {}
        for entry in entries_in(file):
            sessions.setdefault(entry.session, []).append(entry)
        for session, entries in sessions.items():
            if self._redis.exists(key("session", session)):
                blob = _as_one_stream(entries)
                # The time orders a session's blobs, and is the same if this is run again.
                field = f"{session}:{file.stat().st_mtime_ns:020}:{self._blobs.write(blob)}"
                self._redis.transaction(
                    partial(self._keep, session, field, len(blob)), key("session", session)
                )
        file.unlink()

    def _keep(self, session: str, field: str, size: int, change: Any) -> None:
        """Unless its student has been removed meanwhile."""
        exercise, student = change.hmget(key("session", session), "exercise", "student")
        change.multi()
        if student:
            self._blobs.keep(change, field.rpartition(":")[2], exercise=exercise, student=student)
            change.hset(key("transcripts", exercise, student), field, size)


def _as_one_stream(entries: Iterable[Entry]) -> bytes:
    packer = zstandard.ZstdCompressor(level=9).compressobj()
    return b"".join(packer.compress(text + b"\n") for one in entries if (text := one.text())) + packer.flush()
