"""The ledger's events, read as tool calls. The witness and `labhour trace` read them the same way."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from labhour_core.inputs.jsonio import canonical
from labhour_core.labs.demands import is_finishing
from labhour_core.labs.lab import LabFile, wire_name
from labhour_core.results.events import CallEvent, Event, ToolEvent


class SessionTool(NamedTuple):
    """A tool call that a model asked for, that the tool server executed, or both."""

    name: str
    args: Any
    call: CallEvent | None
    """The model call that asked for it. If none did, the session's last one before it."""
    done: ToolEvent | None
    asked: bool

    @property
    def written_as_text(self) -> bool:
        """Executed after a reply with no tool call, as by an agent whose model writes code."""
        call = self.call
        return not self.asked and call is not None and call.outcome == "ok" and not call.tool_calls


def same_tool(one: Any, other: str) -> bool:
    return isinstance(one, str) and wire_name(one) == wire_name(other)


def sessions_in(events: Iterable[Event]) -> list[list[Event]]:
    """The model calls and tool calls of each session that made any."""
    grouped: dict[str, list[Event]] = {}
    for event in events:
        if isinstance(event, CallEvent | ToolEvent):
            grouped.setdefault(event.session, []).append(event)
    return list(grouped.values())


def uses_in(session: Sequence[Event], lab: LabFile | None) -> list[SessionTool]:
    """In the order of asking, so that parallel calls which race still make the same run each time.

    An execution belongs to the last model call before it that asked for just that. A framework's finishing
    tool is the agent's answer, and so is not here.
    """
    served = {wire_name(event.name) for event in session if isinstance(event, ToolEvent)}
    uses: list[SessionTool] = []
    waiting: dict[str, list[int]] = {}
    last: CallEvent | None = None
    for event in session:
        if isinstance(event, CallEvent):
            last = event
            asked = [
                SessionTool(name, args, event, None, True) for name, args in _actions(event, served, lab)
            ]
            for index, use in reversed(list(enumerate(asked, len(uses)))):
                waiting.setdefault(_mark(use), []).append(index)
            uses += asked
        elif isinstance(event, ToolEvent):
            unasked = SessionTool(event.name, event.args, last, event, False)
            if indexes := waiting.get(_mark(unasked)):
                index = indexes.pop()
                uses[index] = uses[index]._replace(done=event)
            else:
                uses.append(unasked)
    return uses


def run_of(uses: Sequence[SessionTool], lab: LabFile | None) -> list[SessionTool]:
    """What the agent did: all that was executed, and none of what it blocked.

    The tool server cannot see a tool that the agent runs itself, so there the model's asking stands in. That
    is so for a lab's tool with no route, and for every tool in a session that never used the server.
    """
    if not any(use.done for use in uses):
        return list(uses)
    local = {tool.wire_name for tool in (lab.tools if lab else ()) if tool.route is None}
    return [use for use in uses if use.done or wire_name(use.name) in local]


def answers_in(call: CallEvent, lab: LabFile | None) -> Iterator[str]:
    """What the model said in words: its reply, and what it gave to a finishing tool."""
    if call.reply:
        yield call.reply
    for asked in call.tool_calls:
        if _finishes(asked.name, lab) and isinstance(asked.args, dict):
            yield from (value for value in asked.args.values() if isinstance(value, str) and value)


def _mark(use: SessionTool) -> str:
    return canonical([wire_name(use.name), use.args])


def _finishes(name: str, lab: LabFile | None) -> bool:
    return is_finishing(name) and not (lab and lab.tool(name))


def _actions(call: CallEvent, served: set[str], lab: LabFile | None) -> Iterator[tuple[str, Any]]:
    """Some frameworks put an MCP server's name before a tool's. What the session executed tells which."""
    for asked in call.tool_calls:
        meant = [tool for tool in served if f"_{asked.name}".endswith(f"_{tool}")]
        if meant or not _finishes(asked.name, lab):
            yield max(meant, key=len, default=asked.name), asked.args
