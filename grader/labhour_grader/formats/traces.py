"""A lab's files, written from one session's events."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from labhour_core.errors import Unchecked
from labhour_core.labs.lab import LabFile
from labhour_core.results.events import CallEvent, Event, ToolEvent
from labhour_core.results.verdict import Verdict
from labhour_grader.formats.sessions import SessionTool, answers_in, run_of, uses_in

_ADVICE = "Does the agent use the addresses and the key that `labhour run` puts in its environment?"


def clock_lines(
    events: Sequence[Event], lab: LabFile | None, shape_of: Callable[[Any], Verdict]
) -> list[dict[str, Any]]:
    """A line for each tool call that the model asked for or the agent executed."""
    if uses := _whole_uses(events, lab):
        return [_line(use, shape_of(use.args)) for use in uses]
    raise _no_tool_call(events)


def _line(use: SessionTool, shape: Verdict) -> dict[str, Any]:
    if shape.verdict == "error":
        cause = shape.findings[0]
        raise Unchecked(cause.code, cause.message, cause.where)
    status = use.done.status if use.done else None
    return {
        "user_text": None,  # The ledger keeps only a prompt's hash.
        "payload": use.args,
        "shape_errors": shape.reasons,
        "t_generate_ms": use.call.t_generate_ms if use.call else None,
        "t_execute_ms": use.done.t_execute_ms if use.done else None,
        "status": status,
        "pass": not shape.reasons and status in (200, 404),
        "clocks": "server",
    }


def is_a_turn(use: SessionTool, lab: LabFile | None) -> bool:
    """Whether it came from a model: asked for, or written as text to a tool that models are told of."""
    tool = lab.tool(use.name) if lab else None
    return use.asked or (use.written_as_text and (tool is None or tool.offered))


def turn(events: Sequence[Event], lab: LabFile | None) -> dict[str, Any]:
    """The model's first tool call, as it came."""
    for use in sorted(_whole_uses(events, lab), key=lambda use: not use.asked):
        if use.call and is_a_turn(use, lab):
            source = {"backend": use.call.backend, "prompt_sha256": use.call.prompt_sha256}
            return {"tool": use.name, "arguments": use.args, **source}
    raise _no_tool_call(events)


def run(events: Sequence[Event], lab: LabFile | None) -> dict[str, Any]:
    calls = [event for event in events if isinstance(event, CallEvent)]
    made = run_of(_whole_uses(events, lab), lab)
    if not calls and not made:
        raise Unchecked("nothing_to_trace", f"The session made no call. {_ADVICE}")
    return {
        "tool_calls": [{"name": use.name, "args": use.args} for use in made],
        "events": [{"content": said} for call in calls for said in answers_in(call, lab)],
        "retries": sum(earlier.outcome != "ok" for earlier, _ in pairwise(calls)),
    }


def _no_tool_call(events: Sequence[Event]) -> Unchecked:
    if not any(isinstance(event, CallEvent) for event in events):
        return Unchecked("nothing_to_trace", f"The session made no model call. {_ADVICE}")
    message = "The model answered, but asked for no tool, and the agent then executed none."
    hint = (
        "Send the lab's prompt, and offer the lab's tool under its own name. An agent whose model writes its "
        "calls as code or text needs a live model, and must call the tool under LABHOUR_TOOLS_URL."
    )
    return Unchecked("nothing_to_trace", message, hint=hint)


def _whole_uses(events: Sequence[Event], lab: LabFile | None) -> list[SessionTool]:
    uses = uses_in(events, lab)
    actions = {use.name for use in uses}
    wishes = [call for event in events if isinstance(event, CallEvent) for call in event.tool_calls]
    if any(call.clipped and call.name in actions for call in wishes) or any(
        event.clipped for event in events if isinstance(event, ToolEvent)
    ):
        message = "A tool call's arguments were too long for the ledger to keep, so a trace would be wrong."
        raise Unchecked("arguments_clipped", message)
    return uses
