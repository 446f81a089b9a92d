"""The `e` that a check is given."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from labhour_episodes.host.values import Asked, Executed


class Outcome:
    def __init__(
        self,
        db: Any,
        start: Callable[[], Any],
        calls: Sequence[Executed],
        asked: Sequence[Asked],
        answer: str,
        turns: int,
        tokens: int,
    ) -> None:
        self.db = db
        self.calls = list(calls)
        """Those that were executed. A call with bad arguments never reached its tool, and is not here."""
        self.asked = list(asked)
        self.answer = answer
        self.turns = turns
        self.tokens = tokens
        self._start = start

    @cached_property
    def start(self) -> Any:
        return self._start()

    def called(self, name: str, /, **args: Any) -> bool:
        """Whether the tool was executed with at least these arguments, whatever it replied."""
        return any(
            call.name == name and all(key in call.args and same(call.args[key], args[key]) for key in args)
            for call in self.calls
        )

    def before(self, a: str, b: str) -> bool:
        """Whether both tools succeeded, and `a` did so first."""
        succeeded = [call.name for call in self.calls if call.status < 400]
        return a in succeeded and b in succeeded and succeeded.index(a) < succeeded.index(b)


def same(one: Any, other: Any) -> bool:
    """Equal as JSON values: 65 is 65.0, and true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
