"""The `e` that a check is given."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from labhour_episodes.authoring.answers import is_answer
from labhour_episodes.authoring.tool import BadArguments, WorldTool
from labhour_episodes.steps import Asked, Executed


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
        replies: Sequence[str],
        tools: Mapping[str, WorldTool],
    ) -> None:
        self.db = db
        self.calls = list(calls)
        """Those that were executed. A call with bad arguments never reached its tool, and is not here."""
        self.asked = list(asked)
        self.answer = answer
        self.turns = turns
        self.tokens = tokens
        self.replies = list(replies)
        self._start = start
        self._tools = tools

    @cached_property
    def start(self) -> Any:
        return self._start()

    def answered(self, expected: object) -> bool:
        """Whether the whole answer is that, or one of a list."""
        return is_answer(self.answer, expected)

    def called(self, name: str, /, **args: Any) -> bool:
        """Whether the tool was executed with at least these arguments, whatever it replied."""
        return any(
            call.name == name and all(self._was_given(call, key, value) for key, value in args.items())
            for call in self.calls
        )

    def _was_given(self, call: Executed, key: str, value: Any) -> bool:
        """As it was sent, or as the tool got it: a default, or a Decimal that was sent as text."""
        if key in call.args and same(call.args[key], value):
            return True
        with suppress(BadArguments, PydanticSerializationError, KeyError):
            tool = self._tools[call.name]
            given = tool.arguments(call.args)[key]
            return same(given, value) or same(
                given, tool.arguments(call.args | {key: to_jsonable_python(value)})[key]
            )
        return False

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
    if {type(one), type(other)} in ({float, Decimal}, {float, Fraction}):
        return float(one) == float(other)
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
