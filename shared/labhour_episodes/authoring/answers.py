"""Whether an answer is the one that was expected, however it is written."""

import re
import reprlib
import unicodedata
from decimal import Decimal
from numbers import Real

from labhour_episodes.authoring.mistake import Mistake

_PLAIN = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u2212", '\'\'\'"""""-')
_QUOTES = "'\"`"
# With a leading zero it is a code, such as 007, and not a number.
_NUMBER = re.compile(r"[-+]?(?=\.?\d)([1-9]\d{0,2}(,\d{3})+|[1-9]\d*|0)?(\.\d+)?(e[-+]?\d{1,3})?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


def is_answer(answer: str, expected: object) -> bool:
    alternatives = expected if isinstance(expected, list | tuple | set | frozenset) else [expected]
    if not all(each is None or isinstance(each, str | Real | Decimal) for each in alternatives):
        raise Mistake(f"e.answered takes text, a number or a list of them, not {reprlib.repr(expected)}.")
    wanted = [text for each in alternatives if each is not None and (text := _bare(str(each)))]
    if not wanted:
        raise Mistake("The answer that e.answered expects is empty.")
    # A spreadsheet saves 3.5 as 3,5 in much of the world.
    wanted += [
        text.replace(",", ".")
        for text in wanted
        if _DECIMAL_COMMA.fullmatch(text) and not _NUMBER.fullmatch(text)
    ]
    return _meaning(_bare(answer)) in map(_meaning, wanted)


def _bare(text: str) -> str:
    """The full stop may stand inside the quotes or after them."""
    text = _without_stop(" ".join(unicodedata.normalize("NFC", text.casefold()).translate(_PLAIN).split()))
    if len(text) > 2 and text[0] == text[-1] and text[0] in _QUOTES:
        return _without_stop(text[1:-1].strip()) or text
    return text


def _without_stop(text: str) -> str:
    return text.removesuffix(".").rstrip() or text


def _meaning(text: str) -> Decimal | str:
    """A space counts only between two words or numbers."""
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", ""))
    return re.sub(r"(?<!\w) | (?!\w)", "", text)
