"""A lab's files, written from one session's events."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from labhour.api import gate_shape
from labhour.client import Client, Json
from labhour_core.errors import Unchecked
from labhour_core.events import CallEvent, Event, ToolEvent, read_event
from labhour_core.values import differences
from labhour_grader.witness.record import asked, executed, run_of, same_tool


def events_of(client: Client, session_id: str) -> list[Event]:
    return [read_event(fields) for fields in client.session_events(session_id)]


def two_clock(events: Sequence[Event], lab: str | None = None) -> list[Json]:
    """A line for each tool call that the model asked for, with its execution if there was one."""
    lines, unpaired = [], list(executed(_whole(events)))
    # Backwards, so that an execution goes to the last request before it, not to one that was abandoned.
    for wish in reversed(list(asked(events))):
        done = next(
            (
                seen
                for seen in unpaired
                if seen.place > wish.event.place
                and same_tool(seen.name, wish.name)
                and not differences(seen.args, wish.args)
            ),
            None,
        )
        if done:
            unpaired.remove(done)
        lines.append(_line(wish.args, wish.event, done, lab))
    if not lines:
        raise _no_tool_call()
    return lines[::-1]


def _line(payload: Any, call: CallEvent, tool: ToolEvent | None, lab: str | None) -> Json:
    shape = gate_shape(payload, lab=lab)
    if shape.verdict == "error":
        cause = shape.findings[0]
        raise Unchecked(cause.code, cause.message, cause.where)
    errors = shape.reasons
    return {
        "user_text": None,  # The ledger keeps only a prompt's hash.
        "payload": payload,
        "shape_errors": errors,
        "t_generate_ms": call.t_generate_ms,
        "t_execute_ms": tool and tool.t_execute_ms,
        "status": tool and tool.status,
        "pass": not errors and tool is not None and tool.status in (200, 404),
        "clocks": "server",
    }


def turn(events: Sequence[Event]) -> Json:
    """The first tool call that the model asked for, as it came."""
    for name, args, call in asked(_whole(events)):
        return {"tool": name, "arguments": args, "backend": call.backend, "prompt_sha256": call.prompt_sha256}
    raise _no_tool_call()


def run(events: Sequence[Event]) -> Json:
    calls = [event for event in _whole(events) if isinstance(event, CallEvent)]
    made = run_of(events)
    if not calls and not made:
        raise Unchecked("nothing_to_trace", f"The session made no call. {_ADVICE}")
    return {
        "tool_calls": [{"name": seen.name, "args": seen.args} for seen in made],
        "events": [{"content": call.reply} for call in calls if call.reply],
        "retries": sum(earlier.outcome != "ok" for earlier, _ in pairwise(calls)),
    }


_ADVICE = "Does the agent use the address and the key that `labhour run` puts in its environment?"


def _no_tool_call() -> Unchecked:
    return Unchecked("nothing_to_trace", f"No model asked for a tool in this session. {_ADVICE}")


def _whole(events: Sequence[Event]) -> Sequence[Event]:
    wishes = [call for event in events if isinstance(event, CallEvent) for call in event.tool_calls]
    if any(call.clipped for call in wishes) or any(done.clipped for done in executed(events)):
        message = "A tool call's arguments were too long for the ledger to keep, so a trace would be wrong."
        raise Unchecked("arguments_clipped", message)
    return events
