"""Server-sent events, read as bytes so that a character may be split between packets."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.json import decode

from labhour_core.inputs.jsonio import compact

Json = dict[str, Any]


class Frame(NamedTuple):
    """One event of a stream, or one whole reply. `raw` is relayed; `data` is read."""

    raw: bytes
    data: Json
    name: str = ""

    @classmethod
    def of(cls, data: Json, name: str = "") -> "Frame":
        return cls(compact(data).encode(), data, name)

    @classmethod
    def parse(cls, raw: bytes, name: str = "") -> "Frame":
        """Raises ValueError unless `raw` is a JSON object or Chat's last word."""
        if raw == DONE.raw:
            return DONE
        try:
            data = decode(raw)
        except ValueError:
            data = json.loads(raw)  # It takes half of a surrogate pair, in which a delta may end.
        if not isinstance(data, dict):
            raise ValueError("not a JSON object")
        return cls(raw, data, name or str(data.get("type", "")))

    def event(self) -> bytes:
        head = b"event: %b\n" % self.name.encode() if self.name else b""
        return b"%bdata: %b\n\n" % (head, self.raw.replace(b"\n", b"\ndata: "))


DONE = Frame(b"[DONE]", {})


def typed(kind: str, **fields: Any) -> Frame:
    """An event that is named after its `type`, as in Responses and Messages."""
    return Frame.of({"type": kind, **fields}, kind)


def _lines(packets: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines, ended by CRLF, LF or CR."""
    begun: list[bytes] = []
    after_cr = False
    for packet in packets:
        lines = (packet.removeprefix(b"\n") if after_cr else packet).splitlines(keepends=True)
        after_cr = packet.endswith(b"\r")
        for line in lines:
            begun.append(line)
            if line.endswith((b"\n", b"\r")):
                yield b"".join(begun).rstrip(b"\r\n")
                begun.clear()


def read_frames(packets: Iterable[bytes]) -> Iterator[Frame]:
    """Comments are skipped, and an event that the stream's end cuts short is dropped."""
    name = b""
    data: list[bytes] = []
    for line in _lines(packets):
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if field == b"data":
            data.append(value.strip())
        elif field == b"event":
            name = value.strip()
        elif not line:
            if any(data):
                yield Frame.parse(b"\n".join(data), name.decode())
            name, data = b"", []
