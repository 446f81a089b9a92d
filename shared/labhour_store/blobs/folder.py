"""A folder of files that never change, each named by its SHA-256. It knows nothing of Redis."""

import errno
import fcntl
import hashlib
import math
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from labhour_core.errors import Refusal
from labhour_core.limits import BLOB_BYTES, DISK_RESERVE_BYTES, UNUSED_BLOB_SECONDS

_NAME = re.compile(r"[0-9a-f]{64}")
_UNPACKED = "unpacked"


class BlobFolder:
    def __init__(self, path: Path | None) -> None:
        self._path = path

    @property
    def path(self) -> Path:
        if self._path is None:
            message = "LABHOUR_BLOBS names no folder. Start the class with `make up` or `labhour serve`."
            raise Refusal("store_unavailable", message, 503)
        return self._path

    def write(self, data: bytes) -> str:
        """The blob's name, once it would outlast a power cut."""
        return self.write_all([data])[0]

    def write_all(self, blobs: Sequence[bytes]) -> list[str]:
        """Their names, in order. Each folder is synced once for all of them."""
        if any(len(data) > BLOB_BYTES for data in blobs):
            raise Refusal("request_too_large", f"The class stores no file of over {BLOB_BYTES} bytes.", 413)
        names = [hashlib.sha256(data).hexdigest() for data in blobs]
        files = dict(zip(map(self._file, names), blobs, strict=True))
        if error := _beside_the_loop(lambda: self._write(files)):
            cause = "is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else f"failed ({error.strerror})"
            message = f"The class's disk {cause}, so this was not stored. Tell the instructor, and try again."
            raise Refusal("store_unavailable", message, 503) from error
        return names

    def renew(self, names: Iterable[str]) -> bool:
        """Whether all are there. They then count as new, so that no removal which has begun takes them."""
        try:
            with self._lock(fcntl.LOCK_SH):
                for name in names:
                    _touch(self._file(name))
        except FileNotFoundError:
            return False
        return True

    def read(self, name: str) -> bytes:
        with suppress(OSError):
            if _NAME.fullmatch(name):
                data = self._file(name).read_bytes()
                if hashlib.sha256(data).hexdigest() == name:
                    return data
        message = f"The stored file {name[:12]} is missing or damaged. Tell the instructor."
        raise Refusal("blob_lost", message, 500)

    def has(self, name: str) -> bool:
        return self._file(name).is_file()

    def remove(self, names: Iterable[str], unused_since: float = math.inf) -> None:
        for name in names:
            self._remove(self._file(name), unused_since)

    def unpacked(self, name: str, files: Mapping[str, bytes]) -> Path:
        """A folder with these files, for a program that needs a blob's contents on disk. Raises OSError."""
        folder = self.path / _UNPACKED / name
        if not folder.is_dir():
            draft = folder.with_name(f"draft.{secrets.token_hex(4)}")
            try:
                for path, data in files.items():
                    (draft / path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    _write_synced(draft / path, data)
                # It fails if another process was quicker, which is as good.
                with suppress(OSError):
                    draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        os.utime(folder)
        return folder

    def remove_all_but(self, kept: Container[str], unused_since: float) -> int:
        """Half-written files go too. Returns how many were removed."""
        unkept = [file for file in self.path.glob("??/*") if file.name not in kept]
        removed = sum(self._remove(file, unused_since) for file in unkept)
        # Whatever the age asked for: a grading that is under way may be reading one.
        for folder in self.path.glob(f"{_UNPACKED}/*"):
            with suppress(FileNotFoundError):
                if (
                    folder.name[:64] not in kept
                    and folder.stat().st_mtime < time.time() - UNUSED_BLOB_SECONDS
                ):
                    shutil.rmtree(folder)
        return removed

    def free_bytes(self) -> int:
        """How much more may be written."""
        return max(0, shutil.disk_usage(self.path).free - DISK_RESERVE_BYTES)

    def _file(self, name: str) -> Path:
        return self.path / name[:2] / name

    def _remove(self, file: Path, unused_since: float) -> bool:
        with self._lock(fcntl.LOCK_EX), suppress(FileNotFoundError):
            if file.stat().st_mtime <= unused_since:
                file.unlink()
                return True
        return False

    def _write(self, files: Mapping[Path, bytes]) -> OSError | None:
        suffix = f".{secrets.token_hex(4)}"
        new: list[Path] = []
        try:
            new = [file for file, data in files.items() if not self._renewed(file, data)]
            if new and sum(len(files[file]) for file in new) > self.free_bytes():
                return OSError(errno.ENOSPC, "the reserve")
            for file in new:
                file.parent.mkdir(mode=0o700, exist_ok=True)
                _write_synced(file.with_suffix(suffix), files[file])
                with self._lock(fcntl.LOCK_SH):
                    file.with_suffix(suffix).replace(file)
            # Even for a file that was there: its writer may have been killed just before this.
            for folder in (*{file.parent for file in files}, self.path):
                with _opened(folder) as descriptor:
                    os.fsync(descriptor)
        except OSError as error:
            for file in new:
                with suppress(OSError):
                    file.with_suffix(suffix).unlink()
            return error
        return None

    def _renewed(self, file: Path, data: bytes) -> bool:
        """Whether the file is there and whole. It then counts as new, so that no collection takes it."""
        try:
            with self._lock(fcntl.LOCK_SH):
                _touch(file)
            return file.read_bytes() == data
        except FileNotFoundError:
            return False

    @contextmanager
    def _lock(self, kind: int) -> Iterator[None]:
        """Keeps a writer out of the gap between finding a file old and removing it."""
        with _opened(self.path) as descriptor:
            fcntl.flock(descriptor, kind)
            try:
                yield
            finally:
                # Not left to the closing, which gevent puts off until its loop next runs.
                fcntl.flock(descriptor, fcntl.LOCK_UN)


def _touch(file: Path) -> None:
    """By the clock that a removal reads. The file system's own lags behind it."""
    os.utime(file, (now := time.time(), now))


def _write_synced(file: Path, data: bytes) -> None:
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
        out.write(data)
        out.flush()
        os.fsync(out.fileno())


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _beside_the_loop(work: Callable[[], OSError | None]) -> OSError | None:
    """Under gevent, waiting for the disk would hold up every other request."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey is None or not monkey.is_module_patched("socket"):
        return work()
    error: OSError | None = sys.modules["gevent"].get_hub().threadpool.apply(work)
    return error
