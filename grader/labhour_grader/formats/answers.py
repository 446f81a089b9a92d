"""When two short answers say the same."""

import json
import re
import unicodedata
from decimal import Decimal
from typing import Any

from labhour_core.inputs.values import is_number

_NUMBER = re.compile(r"[-+]?(?:\d{1,100}(?:\.\d{0,100})?|\.\d{1,100})(?:e[-+]?\d{1,3})?")
# Words, and the marks that change their sense: a sign, a number's point, C#, an operator.
_TOKEN = re.compile(
    r"(?<![^\W_])[-.]+(?=\d)|(?<=\d)[-.,:/](?=\d)|(?<=[^\W_])[+#]+(?![^\W_])|[<>=^%]|(?<=\d)[*+](?=[\w(])|[^\W_]+"
)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("\u2212", "-").split())


def number_in(answer: Any) -> Decimal | None:
    """A JSON number, or text that is just one. Decimal, so that 0.3 is within 0.1 of 0.4."""
    text = repr(answer) if is_number(answer) else _plain(answer) if isinstance(answer, str) else ""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def same_words(one: str, other: str) -> bool:
    """Case and the punctuation between words don't count: `Tool server!` is `tool_server`."""
    ours, theirs = (_TOKEN.findall(_plain(text)) or [_plain(text)] for text in (one, other))
    return ours == theirs


def is_right(answer: Any, wanted: Any, tolerance: float = 0) -> bool:
    """The key's type decides. A number is compared as a number, and text as text, but for case and spaces."""
    if is_number(wanted):
        number, due = number_in(answer), number_in(wanted)
        return number is not None and due is not None and abs(number - due) <= Decimal(repr(tolerance))
    if isinstance(wanted, list):
        return (
            isinstance(answer, list)
            and len(answer) == len(wanted)
            and all(is_right(one, other, tolerance) for one, other in zip(answer, wanted, strict=True))
        )
    if isinstance(answer, list | dict):
        return False
    said, due_text = (one if isinstance(one, str) else json.dumps(one) for one in (answer, wanted))
    return _plain(said).removesuffix(".") == _plain(due_text).removesuffix(".")
