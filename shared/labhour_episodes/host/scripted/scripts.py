"""Stepping through a task's `@t.solution` or `@t.model`."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from pydantic_core import to_json

from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.authoring.returns import awaited
from labhour_episodes.host.instance import Instance
from labhour_episodes.host.values import Turn
from labhour_episodes.steps import Asked


class Script:
    """One run, which finds `t.db` and `t.rng` as the task left them."""

    def __init__(self, instance: Instance, kind: str, heard: str) -> None:
        task = instance.task
        script = task.scripts.get(kind) or task.scripts.get("solution")
        if script is None:
            raise Mistake("The task has no @t.solution.")
        task.rewind()
        task.heard = heard
        instance.seed_random("script")
        self._steps = _generated(script())
        self._parallel = False
        self.step = self._next(None)

    def feed(self, results: list[Any]) -> None:
        """Give it the result of each of `step.calls`."""
        self.step = self._next(results if self._parallel else results[0])

    def _next(self, sent: Any) -> Turn:
        try:
            yielded = self._steps.send(sent)
            while yielded == []:
                yielded = self._steps.send([])
        except StopIteration as end:
            answer = "Done." if end.value is None else end.value
            return Turn(answer=answer if isinstance(answer, str) else to_json(answer).decode())
        self._parallel = isinstance(yielded, list)
        return Turn(tuple(map(_asked, yielded if self._parallel else [yielded])))


def _generated(run: Any) -> Generator[Any, Any, Any]:
    """A function with no `yield` only answers."""
    if isinstance(run, AsyncGenerator):
        raise Mistake("A script that yields cannot be `async`, since it could not return its answer.")
    return (yield from run) if isinstance(run, Generator) else awaited(run)


def _asked(call: Any) -> Asked:
    if not (isinstance(call, tuple | list) and len(call) == 2 and isinstance(call[0], str)):
        raise Mistake(
            f'A script yields a tool and its arguments, as in: yield "get", {{"id": 1}}. Not {call!r}.'
        )
    return Asked(*call)
