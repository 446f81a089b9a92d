"""Writing a zip while it is being sent."""

import io
import re
import time
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

Entries = Iterator[tuple[str, bytes | str]]

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|[. ]$')
_DEVICE = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))", re.IGNORECASE)


class _Pipe(io.RawIOBase):
    """What a zip has written since it was last asked."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def taken(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def zipped(entries: Entries) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in entries:
            archive.writestr(name, data)
            yield pipe.taken()
            time.sleep(0)  # Others' requests get a turn, however fast this one is read.
    yield pipe.taken()


def safe_name(name: str) -> str:
    """One file's or folder's, that Windows, macOS and Linux all take as that and no more."""
    return _DEVICE.sub("_", _FORBIDDEN.sub("_", name)) or "_"


def safe_paths(paths: Iterable[str]) -> dict[str, str]:
    """For each path, one of safe names. No two are the same to a disk that ignores case."""
    wanted = {path: PurePosixPath(*map(safe_name, path.split("/"))) for path in paths}
    taken, given = {_as_on_disk(folder) for one in wanted.values() for folder in one.parents}, {}
    for path, first in sorted(wanted.items(), key=lambda pair: (pair[0] != str(pair[1]), pair[0])):
        free, number = first, 1
        while _as_on_disk(free) in taken:
            number += 1
            free = first.with_stem(f"{first.stem} ({number})")
        taken.add(_as_on_disk(free))
        given[path] = str(free)
    return given


def _as_on_disk(path: PurePosixPath) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()
