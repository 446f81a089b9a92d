"""A packet: the files of a folder, a zip or an upload that the lab asks for."""

import glob
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from labhour_core.errors import Refusal
from labhour_core.inputs.files import missing, read_file, read_stream
from labhour_core.inputs.text import clip
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import Packet
from labhour_core.limits import (
    FILE_BYTES,
    MIB,
    PACKET_BYTES,
    PACKET_ENTRIES,
    PACKET_FILES,
    PACKET_UNPACKED_BYTES,
)

Files = dict[str, bytes]
"""By path in the packet, with / between names."""

_LONGEST_PATH = 255
_WRAPPING_FOLDERS = 8


def read_packet(lab: Lab, path: Path) -> Files:
    """From a folder or a zip."""
    if path.is_file():
        with path.open("rb") as stream:
            return read_zip(lab, stream.read(PACKET_BYTES + 1))
    if not path.is_dir():
        raise missing(str(path))
    packet = lab.spec.packet
    places = [place for file in packet.files for place in packet.places(file)]
    patterns = ["*".join(map(glob.escape, place.split("*"))) for place in places]
    found = {
        file.relative_to(path).as_posix()
        for pattern in patterns
        for file in path.glob(pattern)
        if file.is_file()
    }
    return _gather(
        {name: name for name in found if _wanted(packet, name)}, lambda name: read_file(path / name)
    )


def read_zip(lab: Lab, data: bytes) -> Files:
    """Nothing is written to disk, and only the lab's files are unpacked."""
    if len(data) > PACKET_BYTES:
        raise _too_large(f"The zip is larger than {PACKET_BYTES // MIB} MiB.")
    # Counted before the zip is opened, since opening builds an object for each entry.
    if data.count(b"PK\x01\x02") > PACKET_ENTRIES:
        raise _too_large(f"The zip has over {PACKET_ENTRIES} entries.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = [entry.filename for entry in archive.infolist()]
            # Of entries that share their bytes, some versions of Python only warn.
            if len({entry.header_offset for entry in archive.infolist()}) < len(names):
                raise zipfile.BadZipFile
            return _gather(_locate(lab, names), lambda name: _unpack(archive, name))
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError):
        raise _invalid("This is not a zip file, or it is damaged.") from None


def select(lab: Lab, files: Mapping[str, bytes]) -> Files:
    """From files that were uploaded one by one. A bare name finds its folder, if only one can be meant."""
    packet = lab.spec.packet
    located = _locate(lab, files)
    for name in files:
        homes = [path for path in packet.files if path.rpartition("/")[2] == name and "*" not in path]
        if len(homes) == 1 and name not in located.values():
            located.setdefault(homes[0], name)
    return _gather(located, files.__getitem__)


def pack(files: Files) -> bytes:
    """The same files give the same bytes on any machine: nothing is compressed, dated or owned."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data)
    return buffer.getvalue()


def _too_large(message: str) -> Refusal:
    return Refusal("packet_too_large", f"{message} Submit only the files that the lab asks for.", 413)


def _invalid(message: str) -> Refusal:
    return Refusal("invalid_packet", f"{message} Zip the folder again, or submit the folder itself.")


def _wanted(packet: Packet, path: str) -> bool:
    return len(path) <= _LONGEST_PATH and path.isprintable() and packet.wants(path)


def _steps(name: str) -> tuple[str, ...]:
    """Empty for a folder's own entry, and for what macOS slipped in."""
    path = name.replace("\\", "/")
    steps = tuple(step for step in path.split("/") if step not in ("", "."))
    if ".." in steps or path.startswith("/") or path[1:3] == ":/":
        raise _invalid(f"The entry {clip(name, 80)!r} points outside the packet.")
    return () if "__MACOSX" in steps or path.endswith("/") else steps


def _locate(lab: Lab, names: Iterable[str]) -> dict[str, str]:
    """For each of the lab's files, its name as given. Folders that wrap everything are taken off."""
    packet, scripts = lab.spec.packet, lab.spec.agent.scripts if lab.spec.agent else []

    def fit(found: list[tuple[str, str]]) -> tuple[int, int]:
        """`*.py` fits any folder of code, so an agent's is the one that has what its command runs."""
        return sum(path in scripts for path, _ in found), len(found)

    entries = [(steps, name) for name in names if (steps := _steps(name))]
    best: list[tuple[str, str]] = []
    for depth in range(_WRAPPING_FOLDERS + 1):
        paths = [("/".join(steps[depth:]), name) for steps, name in entries]
        best = max(best, [(path, name) for path, name in paths if _wanted(packet, path)], key=fit)
        if len({steps[: depth + 1] for steps, _ in entries if steps[depth + 1 :]}) != 1:
            break
        entries = [(steps, name) for steps, name in entries if steps[depth + 1 :]]
    located: dict[str, str] = {}
    for path, name in best:
        if path in located:
            raise _invalid(f"{path} is in the packet twice.")
        located[path] = name
    return located


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.flag_bits & 1:
        raise _invalid("The zip has a password.")
    # The other methods unpack a whole block at once, however little is asked for.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _invalid("The zip is compressed by a method other than Deflate.")
    with archive.open(entry) as stream:
        return read_stream(stream)


def _gather(located: Mapping[str, str], read: Callable[[str], bytes]) -> Files:
    if len(located) > PACKET_FILES:
        raise _too_large(f"The packet has over {PACKET_FILES} files.")
    files: Files = {}
    for path, name in sorted(located.items()):
        files[path] = read(name)
        if len(files[path]) > FILE_BYTES:
            raise _too_large(f"{path} is larger than {FILE_BYTES // MIB} MiB.")
        if sum(map(len, files.values())) > PACKET_UNPACKED_BYTES:
            raise _too_large(f"The packet's files come to over {PACKET_UNPACKED_BYTES // MIB} MiB.")
    return files
