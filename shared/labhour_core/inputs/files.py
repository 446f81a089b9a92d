"""From a file to a gate's input. `labhour gate envelope` imports this, so it stays light."""

import os
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.text import decode
from labhour_core.limits import FILE_BYTES, LEDGER_LINES, MIB

Reader = Callable[[str, str], Any]
"""From a file's text and name to its value. Raises Unchecked."""


class Doc(NamedTuple):
    where: str
    value: Any


def plain_text(text: str, where: str) -> str:
    return text


def json_object(text: str, where: str) -> dict[str, Any]:
    value = parse(text, where)
    if not isinstance(value, dict):
        raise Unchecked("not_an_object", f"{where} must be one JSON object.", where)
    return value


def json_lines(text: str, where: str, most: int = LEDGER_LINES) -> list[tuple[int, Any]]:
    """Each line that is not blank, with its number. Only CR and LF end one: a string may hold U+2028."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    # Appending to a file in PowerShell, or joining two, can leave a BOM at the start of any line.
    filled = [
        (number, kept) for number, line in enumerate(lines, 1) if (kept := line.lstrip("\ufeff")).strip()
    ]
    if len(filled) > most:
        raise Unchecked("too_many_lines", f"{where} has over {most} lines.", where)
    if filled and filled[0][1].strip() in ("[", "{"):
        message = (
            f"{where} is not JSON Lines at line {filled[0][0]}, column 1: a value runs over several lines. "
            "Write each object on one line, with no list around them."
        )
        raise Unchecked("invalid_json", message, where)
    return [(number, parse(line, where, number)) for number, line in filled]


def read_doc(data: bytes, where: str, reader: Reader = parse) -> Doc:
    if len(data) > FILE_BYTES:
        raise Unchecked("file_too_large", f"{where} is larger than {FILE_BYTES // MIB} MiB.", where)
    return Doc(where, reader(decode(data, where), where))


def read_stream(stream: IO[bytes], most: int = FILE_BYTES) -> bytes:
    """One byte more than a file may have, so that `read_doc` can tell."""
    return stream.read(most + 1)


def read_file(path: str | os.PathLike[str], most: int = FILE_BYTES) -> bytes:
    where = os.fspath(path)
    try:
        with open(path, "rb") as stream:  # noqa: PTH123 (pathlib is slow to import)
            return read_stream(stream, most)
    except (FileNotFoundError, NotADirectoryError):
        raise missing(where) from None
    except OSError as error:
        raise Unchecked("file_unreadable", f"{where} cannot be read: {error.strerror}.", where) from None


def missing(where: str) -> Unchecked:
    return Unchecked("file_missing", f"{where} does not exist.", where)
