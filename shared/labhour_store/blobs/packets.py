"""A packet as blobs: one for each file and one that lists them, so that an unchanged file is stored once.

A small packet, like any from before 0.3, is one blob: its zip. Either way the zip's SHA-256 names the packet.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from labhour_core.labs.packets import Files, pack, unpack
from labhour_core.limits import KIB
from labhour_store.blobs.owned import Blobs

_BLOCK_BYTES = 4 * KIB  # that a file takes on a disk, however little it holds
_WHOLE_BYTES = 8 * _BLOCK_BYTES


class Handed(Protocol):
    """A submission or an attempt."""

    @property
    def exercise(self) -> str: ...
    @property
    def student(self) -> str: ...
    @property
    def packet_sha256(self) -> str: ...


class StoredPacket(NamedTuple):
    sha256: str
    parts: str | None
    """The blob that lists its files, if it has one."""
    sizes: dict[str, int]
    """On disk, of each blob that its owner must keep."""


@contextmanager
def written(blobs: Blobs, packet: bytes | None) -> Iterator[StoredPacket]:
    """`packet` is what `pack` gave. Within this, the caller has Redis keep its blobs, or raises."""
    if packet is None:
        yield StoredPacket("", None, {})
        return
    pieces = [packet] if len(packet) <= _WHOLE_BYTES else _pieces(unpack(packet))
    names = blobs.folder.write_all(pieces)
    sizes = {name: max(len(data), _BLOCK_BYTES) for name, data in zip(names, pieces, strict=True)}
    yield StoredPacket(hashlib.sha256(packet).hexdigest(), names[0] if pieces[1:] else None, sizes)
    # Students have files in common, so another's erasure may have taken one before Redis kept it.
    if not blobs.folder.renew(sizes):
        blobs.folder.write_all(pieces)


def _pieces(files: Files) -> list[bytes]:
    listed = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    return [json.dumps(listed).encode(), *files.values()]


def read_files(blobs: Blobs, sha256: str, parts: str | None) -> Files:
    if parts is None:
        return unpack(blobs.get(sha256))
    return {path: blobs.get(name) for path, name in json.loads(blobs.get(parts)).items()}


def read_file(blobs: Blobs, sha256: str, parts: str | None, path: str) -> bytes | None:
    if parts is None:
        return unpack(blobs.get(sha256)).get(path)
    name = json.loads(blobs.get(parts)).get(path)
    return blobs.get(name) if name else None


def read_digests(blobs: Blobs, sha256: str, parts: str | None) -> dict[str, str]:
    """Each file's SHA-256, by its path."""
    return dict(json.loads(blobs.get(parts) if parts else _pieces(unpack(blobs.get(sha256)))[0]))


def read_zip(blobs: Blobs, sha256: str, parts: str | None) -> bytes:
    return blobs.get(sha256) if parts is None else pack(read_files(blobs, sha256, parts))
