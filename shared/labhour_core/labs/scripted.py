"""The scripted model: a fixture that answers from a lab's `[model]` table and nothing else."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.jsonio import compact, parse
from labhour_core.inputs.text import clip
from labhour_core.labs.lab import LabFile, PlantedFault, Rule, wire_name
from labhour_core.models.cues import Cue

_NO_FAULT = PlantedFault()


def holds(message: str, wanted: str) -> bool:
    """Line breaks and runs of spaces don't count, since a pasted prompt is often wrapped."""
    return wanted in message or " ".join(wanted.split()) in " ".join(message.split())


class ToolCall(NamedTuple):
    name: str
    arguments: str
    """JSON text."""


class Answer(NamedTuple):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    facts: Mapping[str, Any] = MappingProxyType({})
    """What the model knows, by name. It fills the fields of a schema that a request asks for."""


def fault_of(lab: LabFile, model: str) -> PlantedFault:
    """The fault that a model name such as `fixture:slow` plants."""
    if not model.startswith("fixture:"):
        return _NO_FAULT
    fault = lab.model.faults.get(model.removeprefix("fixture:"))
    if fault is None:
        known = ", ".join(model_names(lab))
        raise Refusal("invalid_request", f"This lab has no such fault. Use one of: {known}.", param="model")
    return fault


def model_names(lab: LabFile) -> list[str]:
    return ["fixture", *(f"fixture:{name}" for name in lab.model.faults)]


def answer(lab: LabFile, cue: Cue, fault: PlantedFault = _NO_FAULT) -> Answer:
    rule = next((rule for rule in lab.model.rules if _matches(rule, lab.prompt, cue.message)), None)
    args = fault.args if fault.args is not None else rule.args if rule else {}
    filled = {key: cue.message if value == "{message}" else value for key, value in args.items()}
    if cue.tool_result is not None:
        template = lab.model.after_tool if fault.text is None else fault.text
        text = template.replace("{result}", clip(cue.tool_result, 500))
        return Answer(text, facts=filled | _fields_of(cue.tool_result))
    if rule is None or rule.tool is None:
        return Answer((rule.text if rule else lab.model.otherwise).replace("{prompt}", lab.prompt))
    if fault.calls == 0:
        return Answer(fault.text or rule.text)
    wanted = wire_name(rule.tool)
    name = as_offered(wanted, cue.offered)
    if name is None:
        text = f"This scripted fixture model would call {wanted}, but no such tool was offered."
        return Answer(text, facts=filled)
    call = ToolCall(wire_name(fault.tool) if fault.tool else name, compact(filled))
    return Answer(rule.text, (call,) * fault.calls)


def _fields_of(result: str) -> dict[str, Any]:
    with suppress(Unchecked):
        if isinstance(value := parse(result, "result"), dict):
            return value
    return {}


def _matches(rule: Rule, prompt: str, message: str) -> bool:
    wanted = rule.contains.replace("{prompt}", prompt)
    return holds(message.casefold(), wanted.casefold()) if rule.ignore_case else holds(message, wanted)


def as_offered(wanted: str, offered: Sequence[str]) -> str | None:
    """Some frameworks put an MCP server's name before its tools' names."""
    wanted = wire_name(wanted)
    exact = (name for name in offered if wire_name(name) == wanted)
    prefixed = (name for name in offered if name.endswith(f"_{wanted}"))
    return next(exact, None) or next(prefixed, None)
