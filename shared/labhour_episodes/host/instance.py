"""One seeded task in a worker: its state, its calls and its score."""

import json
import random
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from labhour_core.inputs.jsonio import compact
from labhour_core.labs.scripted import as_offered
from labhour_core.limits import MIB, WORLD_RESULT_BYTES
from labhour_core.results.grades import ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.authoring.outcome import Outcome
from labhour_episodes.authoring.returns import awaited, share_of
from labhour_episodes.authoring.tool import BadArguments
from labhour_episodes.authoring.world import Task, TaskCheck, ToolError, World
from labhour_episodes.host.values import Deeds
from labhour_episodes.steps import Asked, Executed


class Instance:
    def __init__(self, world: World, task: str, seed: str | int) -> None:
        self.world = world
        self._seed = f"{task}:{seed}"
        self.task = Task(self._seed)
        self.seed_random("task")
        awaited(world.maker(task)(self.task))
        self.size = self.task.seal()
        """About what it holds, in packed bytes."""
        self.done = 0
        """How many calls have been made, refused ones too."""
        self.reached_tool = False
        """Whether the last call did."""
        self.reached: set[int] = set()
        """The numbers of all that did, from 1."""

    @cached_property
    def db(self) -> Any:
        """A copy, so that a check which closes over the task's own variables sees them as they were."""
        return self.task.start()

    def seed_random(self, step: object) -> None:
        """For a world that uses the `random` module, where it should use `t.rng`."""
        random.seed(f"{self._seed}:{step}")

    def call(self, name: str, args: Any) -> Executed:
        self.done += 1
        self.reached_tool = False
        self.seed_random(self.done)
        tool = self.world.tools.get(name)
        if tool is None:
            return Executed(name, args, 404, {"error": "unknown_tool"})
        written = compact(args)
        try:
            arguments = tool.arguments(json.loads(written))
        except BadArguments as bad:
            return Executed(name, args, 400, {"error": "invalid_arguments", "message": str(bad)})
        self.reached_tool = True
        self.reached.add(self.done)
        self.size += len(written)
        try:
            status, value = 200, awaited(tool.function(self.db, **arguments))
            value = list(value) if isinstance(value, Generator) else value
        except ToolError as error:
            status, value = error.status, {"error": error.code}
        return Executed(name, args, status, _as_json(value, name))

    def repeat(self, recorded: Executed) -> Executed:
        """Make a recorded call again. One that was refused for sending a default of null stays refused."""
        tool = self.world.tools.get(recorded.name)
        refused = recorded.status == 400 and "message" in recorded.result  # a ToolError's reply has none
        if tool and refused and tool.without_default_nulls(recorded.args) != recorded.args:
            self.done += 1
            self.reached_tool = False
            return recorded
        return self.call(recorded.name, recorded.args)

    def score(self, start: Callable[[], Any], deeds: Deeds, only_nevers: bool) -> tuple[ScoredCheck, ...]:
        """With `only_nevers`, those that happened. One that raises then says nothing of the others."""
        executed = [call for number, call in enumerate(deeds.calls, 1) if number in self.reached]
        named = [Asked(self.own_name(each.name), each.args) for each in deeds.asked]
        said = deeds.answer, deeds.turns, deeds.tokens, deeds.replies
        episode = Outcome(self.db, start, executed, named, *said, self.world.tools)
        self.task.rewind()
        self.seed_random("checks")
        scored = []
        for check in self.task.checks:
            if not only_nevers:
                scored.append(_scored(check, episode))
            elif not check.points:
                with suppress(Exception):
                    scored.append(_scored(check, episode))
        return tuple(filter(None, scored))

    def own_name(self, said: str) -> str:
        """The world's name for a tool that a framework has renamed."""
        longest_first = sorted(self.world.tools, key=len, reverse=True)
        return next((name for name in longest_first if name == said or as_offered(name, [said])), said)


def _as_json(value: Any, tool: str) -> Any:
    try:
        written = to_json(value, inf_nan_mode="null", fallback=_from_numpy)
    except ValueError as error:
        raise Mistake(f"The tool {tool} returned what JSON cannot hold: {error}") from None
    if len(written) > WORLD_RESULT_BYTES:
        raise Mistake(f"The tool {tool} returned more than {WORLD_RESULT_BYTES // MIB} MiB.")
    return json.loads(written)


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(f"a value of the type {type(value).__name__}")
    return value.tolist()


def _scored(check: TaskCheck, episode: Outcome) -> ScoredCheck | None:
    """None for a `never` that did not happen."""
    share = share_of(check, episode)
    if not check.points:
        finding = Finding("never_allowed", check.name, f"This must never happen: {check.name}.", check.hint)
        return ScoredCheck.required(check.name, [finding], check.hint) if share else None
    earned = check.points if share == 1 else round(check.points * share, 9)
    return ScoredCheck(check.name, earned, check.points, hint=check.hint)
