"""A whole episode with no agent and no model, in a worker."""

import hashlib
import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

from pydantic_core import to_json

from labhour_core.limits import SCRIPT_TURNS
from labhour_episodes.authoring.world import Mistake
from labhour_episodes.host.instance import Instance
from labhour_episodes.host.values import Asked, Executed, Played
from labhour_episodes.scripted.scripts import Script, Turn


def play(
    instance: Instance,
    script: str | None,
    asked: Sequence[Asked],
    answer: str,
    allow_time: Callable[[], None],
) -> Played:
    """Follow the task's solution or model as a plain loop would, or else make the given calls."""
    made: list[Executed] = []
    executed: list[Executed] = []

    def call(each: Asked) -> Any:
        allow_time()
        made.append(instance.call(each.name, json.loads(to_json(each.args))))
        executed.extend(made[-1:] if instance.reached_tool else [])
        return made[-1].result

    steps = []
    if script:
        steps = _steps(instance, script, call)
        results = iter([each.result for each in made])
        if _steps(instance, script, lambda _: next(results, None)) != steps:
            raise Mistake(f"The {script} takes other steps when it is run again on the same results.")
        if steps[-1].calls and script == "solution":
            raise Mistake(f"The solution has not ended after {SCRIPT_TURNS} turns.")
        asked, answer = [each for step in steps for each in step.calls], steps[-1].answer
    else:
        for each in asked:
            call(each)
    try:
        state = hashlib.sha256(json.dumps(instance.db, allow_nan=False).encode()).hexdigest()
    except (TypeError, ValueError) as error:
        raise Mistake(f"The state must be JSON data: {error}") from None
    replies = [step.answer for step in steps] or [answer] * bool(asked or answer)
    checks = instance.score(instance.task.start, executed, asked, answer, len(replies), 0, replies=replies)
    return Played(instance.task.prompt, tuple(made), answer, checks, state)


def _steps(instance: Instance, kind: str, call: Callable[[Asked], Any]) -> list[Turn]:
    script = Script(instance, kind, instance.task.prompt)
    steps = [deepcopy(script.step)]
    while script.step.calls and len(steps) < SCRIPT_TURNS:
        script.feed([deepcopy(call(each)) for each in script.step.calls])
        steps.append(deepcopy(script.step))
    return steps
