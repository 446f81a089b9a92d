"""Regular expressions that someone else wrote."""

import math
import re
from functools import lru_cache

import regex

from labhour_core.errors import Unchecked
from labhour_core.inputs.text import clip
from labhour_core.limits import PATTERN_CHARS, PATTERN_REPEATS, PATTERN_SECONDS

_ESCAPE = (
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\[ux]\{[0-9a-fA-F]+\}|\\[pP]\{[^}]*\}|\\k<\w+>|\\c[A-Za-z]|\\."
)
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]|\{{\d+,?\d*\}}|.", re.DOTALL)
_SET_TOKEN = re.compile(rf"(-?)(\\[dDwWsS])(-?)|{_ESCAPE}|.", re.DOTALL)
_SETS = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "A-Za-z0-9_",
    r"\W": r"\x00-/:-@\[-\^`\{-\U0010ffff",
    r"\s": r"\t-\r\p{Z}\ufeff",
    r"\S": r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e"
    r"\u2060-\u2fff\u3001-\ufefe\uff00-\U0010ffff",
}
_OUTSIDE_SETS = {
    **{escape: f"[{ranges}]" for escape, ranges in _SETS.items()},
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "[]": "(?!)",
    "[^]": "(?s:.)",
}


def _unusable(pattern: str, why: str, where: str) -> Unchecked:
    return Unchecked("pattern_unusable", f"The pattern {clip(pattern, 60)} in {where} {why}.", where)


def _escape(token: str) -> str:
    """JavaScript's spelling of one character, or of a reference to a group, in Python's."""
    if token.startswith((r"\u{", r"\x{")):
        return f"\\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\u") and len(token) == 12:
        return bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be")
    if token.startswith(r"\c") and len(token) == 3:
        return f"\\x{ord(token[2]) % 32:02x}"
    return f"(?P={token[3:-1]})" if token.startswith(r"\k<") else token


def _in_set(found: re.Match[str]) -> str:
    """Beside a class such as \\w, a hyphen makes no range."""
    if not found[2]:
        return _escape(found[0])
    return r"\-" * len(found[1]) + _SETS[found[2]] + r"\-" * len(found[3])


def _from_javascript(pattern: str) -> str:
    """ECMA-262 with the u flag. The inline flags that pydantic takes keep their meaning."""
    flags = "".join(re.findall(r"\(\?([a-z]+)[:)-]", pattern))
    spelled = _OUTSIDE_SETS | ({} if "m" in flags else {"$": r"\Z"})
    spelled |= {} if "s" in flags else {".": r"[^\n\r\u2028\u2029]"}
    return "".join(
        spelled.get(token) or (_SET_TOKEN.sub(_in_set, token) if token[0] == "[" else _escape(token))
        for token in _TOKEN.findall(pattern)
    )


def _written_out(pattern: str) -> int:
    """How many copies the compiler makes for the repeats: those that nest multiply, and others add up."""
    if re.search(r"\(\?[#V]|\[\^?\]", pattern):  # These would hide a bracket from the count below.
        repeats = [int(count) + 1 for count in re.findall(r"\{(\d+)", pattern)]
        return math.prod(repeats) << pattern.count(")+")
    groups, last = [0], 1
    for token in _TOKEN.findall(pattern):
        if token == "+" or (token[0] == "{" and len(token) > 1):
            times = 2 if token == "+" else int(token[1:-1].partition(",")[0]) + 1
            groups[-1] += last * (times - 1) + (last == 1)
            last *= times
        elif token == ")" and len(groups) > 1:
            last = max(inner := groups.pop(), 1)
            groups[-1] += inner
        else:
            groups += [0] * (token == "(")
            last = 1
    return sum(groups)


@lru_cache(maxsize=32)
def compiled(pattern: str, where: str, javascript: bool = False) -> "regex.Pattern[str]":
    if len(pattern) > PATTERN_CHARS:
        raise _unusable(pattern, f"is longer than {PATTERN_CHARS} characters", where)
    if re.search(r"\(\?[\w-]*x|\(\?[-+]?[R0-9&]|\(\?P[>&]", pattern):
        raise _unusable(pattern, "is verbose or recursive, which JSON Schema does not have", where)
    try:
        source = _from_javascript(pattern) if javascript else pattern
        # No timeout covers compiling.
        if _written_out(source) > PATTERN_REPEATS:
            raise _unusable(pattern, "repeats too much", where)
        return regex.compile(source, 0 if javascript else regex.ASCII, cache_pattern=False)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        why = getattr(error, "msg", error)
        raise _unusable(pattern, f"is not a regular expression ({why})", where) from None


def matches(pattern: str, text: str, where: str) -> bool:
    """From end to end, in Python's syntax, as a lab's card means it."""
    try:
        return bool(compiled(pattern, where).fullmatch(text, timeout=PATTERN_SECONDS))
    except (TimeoutError, MemoryError):
        raise _backtracks(pattern, where) from None


def occurs(pattern: str, text: str, where: str) -> bool:
    """Anywhere in the text, in JavaScript's syntax, as JSON Schema means it."""
    try:
        return bool(compiled(pattern, where, True).search(text, timeout=PATTERN_SECONDS))
    except (TimeoutError, MemoryError):
        raise _backtracks(pattern, where) from None


def _backtracks(pattern: str, where: str) -> Unchecked:
    return _unusable(pattern, f"backtracks for over {PATTERN_SECONDS} s", where)


def is_anchored(pattern: str) -> bool:
    """Whether each of its alternatives can only match a whole string."""
    alternatives, depth = [""], 0
    for token in _TOKEN.findall(re.sub(r"^\(\?[a-z]+\)", "", pattern)):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            alternatives.append("")
        else:
            alternatives[-1] += {r"\A": "^", r"\Z": "$", r"\z": "$"}.get(
                token, token if len(token) == 1 else "_"
            )
    return all(
        re.fullmatch(r"(\((\?:)?)*(\^|\.[*+]).*(?<=[$*+])(?<![^.][*+])\)*", one) for one in alternatives
    )
