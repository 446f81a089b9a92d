"""The one reader of JSON that users wrote, and the one canonical writer."""

import json
import math
import re
from typing import Any

from labhour_core.errors import Unchecked
from labhour_core.limits import JSON_DEPTH, JSON_DIGITS

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_TOO_LONG = 10**JSON_DIGITS
_COMPACT = json.JSONEncoder(separators=(",", ":"))

# What people leave in a file, by the text from where the parser stopped.
_USUAL_SLIPS = {
    "```": "it has a Markdown fence; keep only the JSON",
    "//|/[*]|#": "JSON has no comments",
    "['\u2018\u2019\u201c\u201d]": "only straight double quotes make a string",
    "True|False|None": "JSON spells these true, false and null",
}


class _BadToken(Exception):
    def __init__(self, token: str, why: str) -> None:
        self.token = token
        self.why = why


def _integer(token: str) -> int:
    if len(token) > JSON_DIGITS:
        raise _BadToken(token, f"a number has over {JSON_DIGITS} digits")
    return int(token)


def _real(token: str) -> float:
    value = float(token)
    if not math.isfinite(value):
        raise _BadToken(token, "a number is NaN or infinite, which JSON does not allow")
    return value


_DECODER = json.JSONDecoder(parse_int=_integer, parse_float=_real, parse_constant=_real)


def within_limits(value: Any) -> bool:
    """Whether a parsed value nests no deeper, and has no longer integers, than `parse` allows."""
    level = [value]
    for _ in range(JSON_DEPTH + 1):
        inner: list[Any] = []
        nests = False
        for item in level:
            kind = type(item)
            if kind is str:
                continue
            if kind is dict or kind is list:
                inner += item.values() if kind is dict else item
                nests = True
            elif kind is int and not -_TOO_LONG // 10 < item < _TOO_LONG:
                return False
        if not nests:
            return True
        level = inner
    return False


def _offset(text: str, token: str) -> int:
    """Where the token first stands outside a string."""
    words = re.finditer(rf"{_STRING}|[-+.\w]+", text)
    return next((word.start() for word in words if word[0].startswith(token)), 0)


def _decode(text: str) -> Any:
    too_deep = f"it nests deeper than {JSON_DEPTH} levels"
    try:
        value = _DECODER.decode(text)
    except _BadToken as bad:
        raise json.JSONDecodeError(bad.why, text, _offset(text, bad.token)) from None
    except RecursionError:
        raise json.JSONDecodeError(too_deep, text, 0) from None
    if text.count("[") + text.count("{") > JSON_DEPTH and not within_limits(value):
        raise json.JSONDecodeError(too_deep, text, 0)
    if "\\ud" in text or "\\uD" in text:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            at = text.lower().find(f"\\u{ord(error.object[error.start]):04x}")
            raise json.JSONDecodeError("a string holds half of a surrogate pair", text, max(at, 0)) from None
    return value


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not (before or after):
        return "it is empty"
    if before.endswith(",") and after.startswith(("]", "}")):
        return "a comma stands before a closing bracket"
    return next((why for start, why in _USUAL_SLIPS.items() if re.match(start, after)), error.msg)


def parse(text: str, where: str, first_line: int = 1) -> Any:
    """Parse JSON that can safely be compared, stored and written again, or raise `invalid_json`."""
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno + first_line - 1}, column {error.colno}"
        raise Unchecked(
            "invalid_json", f"{where} is not valid JSON at {place}: {_cause(error)}.", where
        ) from None


def canonical(value: Any) -> str:
    """Keys sorted, no spaces, non-ASCII escaped."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def compact(value: Any) -> str:
    """No spaces, keys in their order, non-ASCII escaped."""
    return _COMPACT.encode(value)


def is_integer(value: Any) -> bool:
    """A boolean is never a number."""
    return type(value) is int
