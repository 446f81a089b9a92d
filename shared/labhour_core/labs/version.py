"""A lab's files as they were at one instant, named by their hash."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from labhour_core.labs.catalog import Lab, is_litter, joined, read_spec

Stamp = frozenset[tuple[str, int, int, int]]


@dataclass(frozen=True)
class LabVersion(Lab):
    """Answers from memory, whatever becomes of the folder that it was read from."""

    digest: str
    contents: Mapping[str, bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, folder: Path, files: Mapping[str, bytes]) -> "LabVersion":
        """Raises `invalid_lab`."""
        spec = read_spec(folder.name, files.get("lab.toml"), lambda: files)
        return cls(folder.name, folder, spec, hashlib.sha256(joined(files)).hexdigest(), files)

    def files(self, under: str = "") -> dict[str, bytes]:
        top = f"{under.rstrip('/')}/" if under else ""
        return {name.removeprefix(top): data for name, data in self.contents.items() if name.startswith(top)}

    def sha256(self) -> str:
        return self.digest


def split(whole: bytes) -> dict[str, bytes]:
    """The files that `joined` made this of."""
    files, start = {}, 0
    while start < len(whole):
        name_end = whole.index(0, start)
        size_end = whole.index(0, name_end + 1)
        end = size_end + 1 + int(whole[name_end + 1 : size_end])
        files[os.fsdecode(whole[start:name_end])], start = whole[size_end + 1 : end], end
    return files


def stamp(folder: Path) -> Stamp:
    """Changes with any edit of a lab's folder, and costs no reading."""
    return frozenset(_stats(os.fspath(folder)))


def _stats(folder: str) -> Iterator[tuple[str, int, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_litter(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _stats(entry.path)
            else:
                stat = entry.stat(follow_symlinks=False)
                yield entry.path, stat.st_ino, stat.st_ctime_ns, stat.st_size
