"""A packet: the files of a folder, a zip or an upload that the lab asks for."""

import io
import stat
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import missing, read_file
from labhour_core.inputs.provider_keys import provider_keys
from labhour_core.labs.catalog import Lab
from labhour_core.labs.choosing import Choice, Listing, Tree, choose, invalid, too_large
from labhour_core.limits import (
    MIB,
    PACKET_BYTES,
    PACKET_ENTRIES,
    PACKET_FILE_BYTES,
    PACKET_FILES,
    PACKET_UNPACKED_BYTES,
)

Files = dict[str, bytes]
"""By path in the packet, with / between names."""


class Picked(NamedTuple):
    files: Files
    choice: Choice


def pick(lab: Lab, path: Path) -> Picked:
    """From a folder or a zip."""
    if path.is_file():
        return _from_zip(lab, read_file(path, PACKET_BYTES))
    if not path.is_dir():
        raise missing(str(path))
    return _gather(lab, _Folder(path))


def read_packet(lab: Lab, path: Path) -> Files:
    return pick(lab, path).files


def read_zip(lab: Lab, data: bytes) -> Files:
    """Nothing is written to disk, and only the lab's files are unpacked."""
    return _from_zip(lab, data).files


def pick_uploaded(lab: Lab, files: Mapping[str, bytes]) -> Picked:
    """From a lone zip, or from files. A bare name finds its folder, if only one can be meant."""
    if len(files) == 1 and (only := min(files)).lower().endswith(".zip"):
        return _from_zip(lab, files[only])
    listing = Listing(lab.spec, files, files.__getitem__)
    for name in files:
        homes = [path for path in lab.spec.packet.files if path.endswith(f"/{name}") and "*" not in path]
        if (
            len(homes) == 1
            and "/" not in name
            and homes[0] not in listing
            and not lab.spec.packet.wants(name)
        ):
            listing.add(homes[0], name)
    return _gather(lab, listing)


def pack(files: Files) -> bytes:
    """The same files give the same bytes on any machine: nothing is compressed, dated or owned."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data)
    return buffer.getvalue()


def unpack(packet: bytes) -> Files:
    """What `pack` was given. It has no limits, so it is not for what a student sent."""
    with _opened(packet) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def asked_for(lab: Lab, files: Files) -> Files:
    """Of a stored packet, by the lab as it is now."""
    return {path: data for path, data in files.items() if lab.spec.packet.wants(path)}


def laid_over(under: Files, over: Files) -> Files:
    """A file gives way to a folder of its name, and a folder to a file."""
    folders = _folders(over)
    hidden = {path for path in under if path in folders or not _folders([path]).isdisjoint(over)}
    return {path: data for path, data in under.items() if path not in hidden} | over


def _folders(paths: Iterable[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return {str(one) for parent in parents for one in PurePosixPath(parent, "_").parents} - {"."}


class _Folder:
    """Links are followed, as zip and browsers do, but for one to a folder that it is in."""

    seconds = 600.0

    def __init__(self, top: Path) -> None:
        self._top = top

    def names(self, folder: str) -> Collection[str]:
        here = self._top / folder
        above = [(self._top / one).resolve() for one in ("", *_folders([f"{folder}_"]))]
        try:
            entries = list(here.iterdir())
            folders = [one for one in entries if one.is_dir()]
            files = [one.name for one in entries if one.is_file()]
        except OSError as error:
            message = f"{here} cannot be read: {error.strerror}."
            raise Unchecked("file_unreadable", message, str(here)) from None
        loops = [one for one in folders if any(place.is_relative_to(one.resolve()) for place in above)]
        return [*files, *(f"{one.name}/" for one in folders if one not in loops)]

    def read(self, path: str) -> bytes:
        return read_file(self._top / path, PACKET_FILE_BYTES)


@contextmanager
def _opened(data: bytes) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError):
        raise invalid("This is not a zip file, or it is damaged.") from None


def _from_zip(lab: Lab, data: bytes) -> Picked:
    if len(data) > PACKET_BYTES:
        raise too_large(f"The zip is larger than {PACKET_BYTES // MIB} MiB.")
    # Counted before the zip is opened, since opening builds an object for each entry.
    if data.count(b"PK\x01\x02") > PACKET_ENTRIES:
        raise too_large(f"The zip has over {PACKET_ENTRIES:,} entries.")
    with _opened(data) as archive:
        names = [entry.filename for entry in archive.infolist()]
        # Of entries that share their bytes, some versions of Python only warn.
        if len({entry.header_offset for entry in archive.infolist()}) < len(names):
            raise zipfile.BadZipFile
        return _gather(lab, Listing(lab.spec, names, lambda name: _inflate(archive, name)))


def _inflate(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.flag_bits & 1:
        raise invalid("The zip has a password.")
    # The other methods unpack a whole block at once, however little is asked for.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise invalid("The zip is compressed by a method other than Deflate.")
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise Refusal("invalid_packet", f"The zip has a link in place of {name}. Submit the folder itself.")
    if entry.file_size > PACKET_FILE_BYTES:
        raise _file_too_large(name)
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


def _file_too_large(path: str) -> Refusal:
    return too_large(f"{path} is larger than {PACKET_FILE_BYTES // MIB} MiB.")


def _gather(lab: Lab, tree: Tree) -> Picked:
    choice, size = choose(lab.spec, tree), 0
    if len(_folders(choice.paths)) > PACKET_FILES:
        raise too_large(f"The packet has over {PACKET_FILES:,} folders.", choice.paths)
    files: Files = {}
    for path in choice.paths:
        files[path] = tree.read(path)
        if len(files[path]) > PACKET_FILE_BYTES:
            raise _file_too_large(path)
        if (size := size + len(files[path])) > PACKET_UNPACKED_BYTES:
            message = f"The packet's files come to over {PACKET_UNPACKED_BYTES // MIB} MiB."
            raise too_large(message, files, lambda one: len(files[one]))
    if lab.spec.agent:
        _refuse_keys(lab, files)
    return Picked(files, choice)


def _refuse_keys(lab: Lab, files: Files) -> None:
    """But for one that the lab itself planted in its starter."""
    planted = {found.key for data in lab.starter_files().values() for found in provider_keys(data)}
    for path, data in files.items():
        for found in provider_keys(data):
            if found.key not in planted:
                where = f"{path.replace(found.key.decode(), '[key]')}, line {found.line},"
                message = (
                    f"{where} holds what looks like a provider's key. Nothing was submitted, and no attempt "
                    "was used. Take the key out, or move it to .env, which is not sent. On the server your "
                    "agent is given its key."
                )
                raise Refusal("key_in_packet", message)
