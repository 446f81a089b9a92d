"""The ledger's events, read as tool calls and runs. `labhour trace` reads them the same way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from labhour_core.events import CallEvent, Event, ToolEvent
from labhour_core.jsonio import canonical
from labhour_core.lab import LabFile, wire_name

SPENT = ", apart from those that witness earlier claims"


class Asked(NamedTuple):
    """A tool call that a model asked for."""

    name: str
    args: Any
    event: CallEvent


Sighting = Asked | ToolEvent


def asked(events: Sequence[Event]) -> Iterator[Asked]:
    served: dict[str, set[str]] = {}
    for done in executed(events):
        served.setdefault(done.session, set()).add(wire_name(done.name))
    for event in events:
        if isinstance(event, CallEvent):
            for call in event.tool_calls:
                yield Asked(_own_name(call.name, served.get(event.session, set())), call.args, event)


def _own_name(name: str, served: set[str]) -> str:
    """Some frameworks put an MCP server's name before a tool's. What the session executed tells which."""
    meant = [tool for tool in served if f"_{name}".endswith(f"_{tool}")]
    return max(meant, key=len, default=name)


def executed(events: Iterable[Event]) -> Iterator[ToolEvent]:
    return (event for event in events if isinstance(event, ToolEvent))


def run_of(session: Sequence[Event]) -> Sequence[Sighting]:
    """What the model asked for. An agent whose model asks in prose or code is known by what it executed."""
    return list(asked(session)) or list(executed(session))


def same_tool(one: Any, other: str) -> bool:
    return isinstance(one, str) and wire_name(one) == wire_name(other)


class Record(NamedTuple):
    lab: LabFile
    events: Sequence[Event]

    def sessions(self) -> list[list[Event]]:
        """The model calls and tool calls of each session that made any."""
        grouped: dict[str, list[Event]] = {}
        for event in self.events:
            if isinstance(event, CallEvent | ToolEvent):
                grouped.setdefault(event.session, []).append(event)
        return list(grouped.values())


class Claim(NamedTuple):
    where: str
    what: str
    """Completes "the ledger has no record of"."""
    recorded: bool


class Unspent:
    """Recorded facts, each good for one claim."""

    def __init__(self, facts: Iterable[Any]) -> None:
        self._left = Counter(map(canonical, facts))

    def claim(self, fact: Any, where: str, what: str) -> Claim:
        key = canonical(fact)
        if self._left[key]:
            self._left[key] -= 1
            return Claim(where, what, True)
        return Claim(where, what + (SPENT if key in self._left else ""), False)
