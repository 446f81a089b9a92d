"""A world's scripted model: a fixture that has no memory, and knows only what the request holds."""

from pydantic_core import to_json

from labhour_core.inputs.text import clip
from labhour_core.inputs.values import words
from labhour_core.labs.lab import wire_name
from labhour_core.labs.scripted import Answer, ToolCall, as_offered
from labhour_core.models.conversation import Conversation
from labhour_episodes.host.instance import Instance
from labhour_episodes.host.scripted.results import Exchange, exchanges, read
from labhour_episodes.host.scripted.scripts import Script
from labhour_episodes.steps import Asked

_I = "This scripted fixture model"


def answer(instance: Instance, conversation: Conversation) -> Answer:
    if not instance.task.scripts:
        return Answer(f"{_I} does not know. This task needs a live model.")
    heard = "\n".join(said.text for said in conversation.messages if said.role in ("system", "user"))
    if instance.task.prompt not in heard and words(instance.task.prompt) not in words(heard):
        return Answer(f"{_I} knows only the task's prompt. Put LABHOUR_PROMPT in a user message.")
    script = Script(instance, "model", heard)
    left = exchanges(conversation)
    while script.step.calls:
        found = _take(left, script.step.calls, instance)
        pairs = list(zip(script.step.calls, found, strict=True))
        if dropped := [call.name for call, each in pairs if each and each.result is None]:
            return Answer(f"{_I} asked for {dropped[0]}, and the request holds no result for that call.")
        if to_ask := [call for call, each in pairs if each is None]:
            return _asking(to_ask, instance, conversation)
        results = [each.result or "" for each in found if each]
        try:
            script.feed([read(result) for result in results])
        except Exception:
            names = ", ".join(dict.fromkeys(call.name for call, _ in pairs))
            got = clip(" ".join(" ".join(results).split()), 200)
            return Answer(f"{_I} cannot go on with what it was given as the result of {names}: {got}")
    return Answer(script.step.answer)


def _take(left: list[Exchange], calls: tuple[Asked, ...], instance: Instance) -> list[Exchange | None]:
    """For each call, the earliest exchange with its arguments, else with its tool, else with no call."""
    found: list[Exchange | None] = [None] * len(calls)
    for closeness in ("arguments", "tool", "any"):
        for index, call in enumerate(calls):
            if found[index] is None:
                at = next(
                    (at for at, each in enumerate(left) if _fits(each, call, closeness, instance)), None
                )
                found[index] = None if at is None else left.pop(at)
    return found


def _fits(exchange: Exchange, call: Asked, closeness: str, instance: Instance) -> bool:
    if exchange.call is None:
        return closeness == "any"
    if wire_name(instance.own_name(exchange.call.name)) != wire_name(call.name):
        return False
    return closeness == "tool" or read(exchange.call.arguments) == read(_written(call))


def _written(call: Asked) -> str:
    """Arguments that are a string go as they are, so that a lab can plant broken JSON."""
    return call.args if isinstance(call.args, str) else to_json(call.args).decode()


def _asking(calls: list[Asked], instance: Instance, conversation: Conversation) -> Answer:
    asked = []
    for call in calls:
        name = as_offered(call.name, conversation.offered)
        if name is None and call.name in instance.world.tools:
            return Answer(f"{_I} would call {call.name}, but no such tool was offered.")
        asked.append(ToolCall(name or wire_name(call.name), _written(call)))
    return Answer(calls=tuple(asked))
