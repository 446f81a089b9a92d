"""What a gate's files say happened, and the record that is held against it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from labhour_core.inputs.jsonio import canonical
from labhour_core.inputs.values import shown
from labhour_core.labs.lab import LabFile, Tool
from labhour_core.results.events import Event
from labhour_grader.formats.sessions import SessionTool, same_tool, sessions_in, uses_in

SPENT = ", apart from those that witness earlier claims"


class Claimed(NamedTuple):
    """The events of a student and any teammates in one exercise, oldest first."""

    lab: LabFile
    events: Sequence[Event]

    def sessions(self) -> list[list[SessionTool]]:
        return [uses_in(session, self.lab) for session in sessions_in(self.events)]

    def uses(self) -> list[SessionTool]:
        return [use for session in self.sessions() for use in session]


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


def argument_claims(values: Iterable[tuple[str, Any]], tool: Tool | None, record: Claimed) -> Iterator[Claim]:
    """Each value, with its place, is the arguments of a call that was asked for or executed."""
    calls = Unspent(use.args for use in record.uses() if tool is None or same_tool(use.name, tool.name))
    for where, args in values:
        yield calls.claim(args, where, f"a call to {tool.name if tool else 'a tool'} with {shown(args)}")
