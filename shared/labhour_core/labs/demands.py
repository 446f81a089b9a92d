"""The scripted model's answer, in the form that a request demands: a tool's call, or JSON in a schema."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from labhour_core.errors import Unchecked
from labhour_core.inputs.jsonio import compact, parse
from labhour_core.labs.lab import wire_name
from labhour_core.labs.scripted import Answer, ToolCall
from labhour_core.models.cues import Demand
from labhour_core.models.examples import example

FINISHING_TOOLS = ("final_answer", "final_result")
"""Those of smolagents and pydantic-ai. A call to one is an agent's answer, and no action."""


def is_finishing(name: str) -> bool:
    """pydantic-ai gives each of several types of output a tool, as in `final_result_Ticket`."""
    return name in FINISHING_TOOLS or name.startswith("final_result_")


def as_demanded(answer: Answer, demand: Demand, own_tools: Collection[str]) -> Answer:
    """`own_tools` are the lab's. None of them is called for the sake of an ending, unless it is forced."""
    if demand.forced:
        kept = tuple(call for call in answer.calls if call.name == demand.forced)
        return answer._replace(calls=kept) if kept else _through(demand.forced, answer, demand)
    if answer.calls:
        return answer
    if demand.required and (tool := _finishing_tool(demand, own_tools)):
        return _through(tool, answer, demand)
    if demand.schema is not None:
        return Answer(compact(_fitted(demand.schema, answer)))
    return answer


def _finishing_tool(demand: Demand, own_tools: Collection[str]) -> str | None:
    """One with a known name, else the last of the agent's own: frameworks add theirs after a student's."""
    labs = [f"_{wire_name(name)}" for name in own_tools]
    others = [name for name in demand.tools if not f"_{wire_name(name)}".endswith(tuple(labs))]
    return next(filter(is_finishing, others), others[-1] if others else None)


def _through(tool: str, answer: Answer, demand: Demand) -> Answer:
    schema = demand.tools.get(tool)
    # Its one argument is the whole answer, even where that is JSON with a key of the same name.
    args = example(schema, answer.text, {}) if tool == "final_answer" else _fitted(schema, answer)
    return Answer("", (ToolCall(tool, compact(args if isinstance(args, dict) else {})),))


def _fitted(schema: Any, answer: Answer) -> Any:
    facts = dict(answer.facts)
    for text in (*(call.arguments for call in answer.calls), answer.text):
        with suppress(Unchecked):
            said = parse(text, "answer")
            facts |= said if isinstance(said, dict) else {}
    return example(schema, answer.text, facts)
