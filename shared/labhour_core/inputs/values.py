"""Comparing and showing JSON values."""

import json
import re
from collections.abc import Hashable, Iterable, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from labhour_core.inputs.text import clip

ABSENT: Any = object()
_WORD = re.compile(r"[^\W_]+")


class Difference(NamedTuple):
    steps: tuple[str | int, ...]
    one: Any
    other: Any

    @property
    def path(self) -> str:
        return path_text(self.steps)


def path_text(steps: Iterable[str | int]) -> str:
    """Such as `[0].args.fields[1]`."""
    parts = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return clip("".join(parts).removeprefix("."), 200)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def comparable(value: Any) -> Hashable:
    """Equal for values that JSON Schema and JavaScript hold equal: 1.0 is 1, and true is not."""
    if isinstance(value, dict):
        return frozenset((key, comparable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    # As text, since whoever writes the numbers could make their hashes collide.
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def holds(args: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """Whether the arguments have all that a reply's `when` asks for."""
    return all(key in args and comparable(args[key]) == comparable(value) for key, value in wanted.items())


def is_filled(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def words(text: str) -> str:
    """Lower-case words with a space around each, so that `page_size` is found in "Page size: 50"."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def shown(value: Any) -> str:
    return "absent" if value is ABSENT else clip(json.dumps(value, ensure_ascii=False), 80)


def differences(one: Any, other: Any, path: tuple[str | int, ...] = ()) -> list[Difference]:
    """Where two values differ, by sorted key. As in their JSON text, true, 1 and 1.0 all differ."""
    pairs: list[tuple[str | int, Any, Any]]
    if isinstance(one, dict) and isinstance(other, dict):
        pairs = [(key, one.get(key, ABSENT), other.get(key, ABSENT)) for key in sorted(one.keys() | other)]
    elif isinstance(one, list) and isinstance(other, list):
        padded = zip_longest(one, other, fillvalue=ABSENT)
        pairs = [(index, left, right) for index, (left, right) in enumerate(padded)]
    else:
        return [] if type(one) is type(other) and repr(one) == repr(other) else [Difference(path, one, other)]
    return [found for step, left, right in pairs for found in differences(left, right, (*path, step))]
