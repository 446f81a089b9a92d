"""Bytes into text, and users' text into something safe to show."""

import logging
import re
from typing import NamedTuple

from bs4 import UnicodeDammit

from labhour_core.errors import Unchecked

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = "\x1b\\[[0-9;]*m"

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of every empty file


class Decoded(NamedTuple):
    text: str
    encoding: str


def decoded(data: bytes, where: str) -> Decoded:
    """The text of a file as editors, shells and spreadsheets save it, and the encoding that it had."""
    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = read.unicode_markup or "", read.original_encoding or ""
    whole = encoding.startswith(("utf-", "windows-1252")) and not read.contains_replacement_characters
    # A log may hold a stray NUL. A picture or an archive is full of them.
    if text and (not whole or text.count("\0") * 100 > len(text)):
        raise Unchecked("not_text", f"{where} is not a text file. Save it as UTF-8.", where)
    return Decoded(text, encoding)


def decode(data: bytes, where: str) -> str:
    return decoded(data, where).text


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey. Tabs and line feeds stay."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def uncoloured(text: str) -> str:
    """Without the colour codes that come along with a terminal's output."""
    return re.sub(_COLOURS, "", text)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
