"""A task's first state, for reading, and what an episode has changed in it."""

import json
import marshal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from pydantic_core import to_json

from labhour_core.inputs.values import ABSENT, path_text, shown
from labhour_core.limits import STATE_CHANGES
from labhour_episodes.authoring.outcome import same
from labhour_episodes.authoring.world import Task
from labhour_episodes.host.values import Change


class _Copy(NamedTuple):
    of: bytes
    value: Any
    untouched: bytes


class FirstStates:
    """Copying a large state is most of an episode's cost. So episodes that start alike share one copy."""

    def __init__(self) -> None:
        self._kept: _Copy | None = None

    @contextmanager
    def lend(self, task: Task) -> Iterator[Any]:
        """A copy that the borrower has changed is not lent again."""
        copy, self._kept = self._kept, None
        if (packed := task.plain_start) is None:
            yield task.start()
            return
        if copy is None or copy.of != packed:
            value = task.start()
            copy = _Copy(packed, value, marshal.dumps(value))
        yield copy.value
        with suppress(ValueError):  # it is no longer plain data
            self._kept = copy if marshal.dumps(copy.value) == copy.untouched else None


def changes(before: Any, after: Any) -> tuple[Change, ...]:
    return tuple(islice(_changes(before, after, ()), STATE_CHANGES))


def _differ(before: Any, after: Any) -> bool:
    return bool(before != after) or not (isinstance(before, (dict, list)) or same(before, after))


def _changes(before: Any, after: Any, path: tuple[str | int, ...]) -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            if _differ(old := before.get(key, ABSENT), new := after.get(key, ABSENT)):
                yield from _changes(old, new, (*path, str(key)))
    elif isinstance(before, list) and isinstance(after, list):
        for index, (old, new) in enumerate(zip_longest(before, after, fillvalue=ABSENT)):
            if _differ(old, new):
                yield from _changes(old, new, (*path, index))
    elif _differ(before, after):
        yield Change(path_text(path), _short(before), _short(after))


def _short(value: Any) -> str:
    return shown(value if value is ABSENT else json.loads(to_json(value, fallback=repr)))
