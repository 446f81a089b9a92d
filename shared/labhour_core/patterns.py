"""Regular expressions that someone else wrote."""

import math
import re
from functools import lru_cache

import regex

from labhour_core.errors import Unchecked
from labhour_core.limits import PATTERN_CHARS, PATTERN_REPEATS, PATTERN_SECONDS
from labhour_core.text import clip


def _unusable(pattern: str, why: str, where: str) -> Unchecked:
    return Unchecked("pattern_unusable", f"The pattern {clip(pattern, 60)} in {where} {why}.", where)


@lru_cache(maxsize=32)
def compiled(pattern: str, where: str) -> "regex.Pattern[str]":
    if len(pattern) > PATTERN_CHARS:
        raise _unusable(pattern, f"is longer than {PATTERN_CHARS} characters", where)
    if re.search(r"\(\?[\w-]*x|\(\?[-+]?[R0-9&]|\(\?P[>&]", pattern):
        raise _unusable(pattern, "is verbose or recursive, which JSON Schema does not have", where)
    # The compiler writes each repeat out in full, and no timeout covers that.
    repeats = [int(count) + 1 for count in re.findall(r"\{(\d+)", pattern)]
    if math.prod(repeats) * 2 ** pattern.count(")+") > PATTERN_REPEATS:
        raise _unusable(pattern, "repeats too much", where)
    try:
        return regex.compile(pattern, regex.ASCII, cache_pattern=False)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise _unusable(pattern, f"is not a regular expression ({error})", where) from None


def matches(pattern: str, text: str, where: str, whole: bool = True) -> bool:
    expression = compiled(pattern, where)
    try:
        return bool((expression.fullmatch if whole else expression.search)(text, timeout=PATTERN_SECONDS))
    except (TimeoutError, MemoryError):
        raise _unusable(pattern, f"backtracks for over {PATTERN_SECONDS} s", where) from None
