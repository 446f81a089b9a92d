"""Bytes into text, and users' text into something safe to show."""

import re

from charset_normalizer import from_bytes

from labhour_core.errors import Unchecked

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = "\x1b\\[[0-9;]*m"


def decode(data: bytes, where: str) -> str:
    """The text of a file as editors, shells and spreadsheets save it."""
    # Not preemptive: a patch or a note may mention an encoding that it is not saved in.
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None:
        raise Unchecked("not_text", f"{where} is not a text file. Save it as UTF-8.", where)
    return str(match)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey. Tabs and line feeds stay."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def uncoloured(text: str) -> str:
    """Without the colour codes that come along with a terminal's output."""
    return re.sub(_COLOURS, "", text)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
