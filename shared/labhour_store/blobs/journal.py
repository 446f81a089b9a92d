"""Where transcripts wait to become blobs: a file for each student in each exercise, which only grows.

A call adds one compressed entry with one write, and does not wait for the disk. Any process may add to a
file while another seals it, which it does by first giving the file another name.
"""

import fcntl
import hashlib
import os
import secrets
import shutil
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import zstandard

_MAGIC = b"\xffLH1"
_HEAD = struct.Struct("<4s16s8sI")  # the magic, the session's id, the entry's id, and the bytes that follow
_OPEN = ".open"


class Place(NamedTuple):
    offset: int
    head: bytes


class Entry(NamedTuple):
    session: str
    packed: bytes

    def text(self) -> bytes:
        """Empty if a crash cut it short."""
        with suppress(zstandard.ZstdError):
            return zstandard.decompress(self.packed)
        return b""


class Appender:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.size = os.fstat(descriptor).st_size

    def has(self, place: Place) -> bool:
        """False once the file that had it is sealed or purged."""
        return os.pread(self._descriptor, _HEAD.size, place.offset) == place.head

    def add(self, session: str, entry_id: str, packed: bytes) -> Place:
        head = _HEAD.pack(_MAGIC, bytes.fromhex(session), bytes.fromhex(entry_id), len(packed))
        if (written := os.write(self._descriptor, head + packed)) < len(head) + len(packed):
            raise OSError("the entry was cut short")
        return Place(os.lseek(self._descriptor, 0, os.SEEK_CUR) - written, head)


def pack(text: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(text)


class Journals:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "journals"

    @contextmanager
    def appending(self, exercise: str, student: str) -> Iterator[Appender]:
        file = self._stem(exercise, student).with_suffix(_OPEN)
        while True:
            try:
                descriptor = os.open(file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
            except FileNotFoundError:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                file.parent.mkdir(mode=0o700, exist_ok=True)
                continue
            try:
                fcntl.flock(descriptor, fcntl.LOCK_SH)
                if _is_still(file, descriptor):
                    yield Appender(descriptor)
                    return
            finally:
                os.close(descriptor)

    def entries(self, exercise: str, student: str) -> Iterator[Entry]:
        """The open file first: an entry moves only from it to one being sealed, and from there to a blob."""
        stem = self._stem(exercise, student)
        yield from entries_in(stem.with_suffix(_OPEN))
        for file in stem.parent.glob(f"{stem.name}.*.sealing"):
            yield from entries_in(file)

    def set_aside(self, idle_seconds: float) -> list[Path]:
        """The files to seal, which nobody adds to any more, and those that a killed sealer left."""
        for file in self._folder.glob(f"*/*{_OPEN}"):
            if not idle_seconds or file.stat().st_mtime < time.time() - idle_seconds:
                with file.rename(file.with_suffix(f".{secrets.token_hex(4)}.sealing")).open("rb") as renamed:
                    fcntl.flock(renamed, fcntl.LOCK_EX)
        return sorted(self._folder.glob("*/*.sealing"))

    def remove(self, exercise: str | None = None, student: str | None = None) -> None:
        """Those of one student in an exercise, of an exercise, or all."""
        stem = self._stem(exercise or "", student or "")
        if student is None:
            shutil.rmtree(self._folder if exercise is None else stem.parent, ignore_errors=True)
        for file in stem.parent.glob(f"{stem.name}.*"):
            file.unlink(missing_ok=True)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """For sealing and removing. It waits by sleeping, so that a service goes on meanwhile."""
        with self._folder.with_suffix(".lock").open("a") as lock:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.05)
            yield

    def _stem(self, exercise: str, student: str) -> Path:
        """Hashed, since two ids may differ only in case, which some disks ignore."""
        return self._folder.joinpath(
            *(hashlib.sha256(one.encode()).hexdigest()[:32] for one in (exercise, student))
        )


def _is_still(file: Path, descriptor: int) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(file.stat(), os.fstat(descriptor))
    return False


def entries_in(file: Path) -> Iterator[Entry]:
    """An entry that a crash cut short hides none of those after it."""
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return
    start = data.find(_MAGIC)
    while 0 <= start <= len(data) - _HEAD.size:
        _, session, _, size = _HEAD.unpack_from(data, start)
        end = start + _HEAD.size + size
        entry = Entry(session.hex(), data[start + _HEAD.size : end])
        whole = end == len(data) or data.startswith(_MAGIC, end) or bool(entry.text())
        if whole:
            yield entry
        start = data.find(_MAGIC, end if whole else start + 1)
