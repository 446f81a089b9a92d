"""What an episode is made of, besides its seed. Nothing here can be computed again, so all is recorded."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

from labhour_core.inputs.jsonio import compact
from labhour_core.results.verdict import Finding

Culprit = Literal["lab", "stack"]
Blame = Literal["agent", Culprit]


class Asked(NamedTuple):
    """A tool call that a model asked for."""

    name: str
    args: Any


class Executed(NamedTuple):
    """A tool call that the agent made."""

    name: str
    args: Any
    status: int
    result: Any


class Reply(NamedTuple):
    """A model call."""

    text: str = ""
    asked: tuple[Asked, ...] = ()
    tokens: int = 0
    turn: bool = True
    """False for embeddings, and for a call that cost no turn."""
    dollars: float | None = 0
    """None is unpriced."""


class Spent(NamedTuple):
    """A model call was refused, since the agent had used up its envelope or its student's allowance."""

    code: str


class Fault(NamedTuple):
    """What the stack or the lab did to the episode. It stands before all that it can have affected."""

    blame: Culprit
    cause: Finding


class Ending(NamedTuple):
    """With no `cause`, the agent finished."""

    answer: str = ""
    cause: Finding | None = None
    blame: Blame = "agent"
    stderr: str = ""


Step = Executed | Reply | Spent | Fault | Ending


class Position(NamedTuple):
    """How far an episode has got."""

    head: str
    """Names its tool calls so far, and so its state."""
    calls: int = 0
    result_bytes: int = 0
    ended: bool = False
    lab_failed: bool = False


def chained(head: str, call: Executed) -> str:
    return hashlib.sha256(compact([head, call.name, call.args]).encode()).hexdigest()[:32]


def interrupted(what: str) -> Fault:
    return Fault("stack", Finding("episode_interrupted", "", f"{what} during this episode."))


class Ledger(Protocol):
    """One episode's steps. The proxy adds replies to it, and any service may add a fault."""

    def position(self) -> Position: ...

    def steps(self) -> Sequence[Step]: ...

    def add_call(self, after: Position, call: Executed, ms: float) -> bool:
        """False, with nothing added, if the episode has moved on from there."""

    def add_fault(self, fault: Fault) -> None: ...

    def tell_staff(self, detail: str) -> None:
        """How the lab's code failed, which is not for students."""

    def end(self, ending: Ending) -> None:
        """Only the first counts."""


class MemoryLedger:
    """For an episode with no class. Its user adds one step at a time."""

    def __init__(self, name: str) -> None:
        self._steps: list[Step] = []
        self._at = Position(name)
        self.told: list[str] = []

    def position(self) -> Position:
        return self._at

    def steps(self) -> Sequence[Step]:
        return self._steps

    def add(self, step: Step) -> None:
        if not self._at.ended:
            self._steps.append(step)

    def add_call(self, after: Position, call: Executed, ms: float) -> bool:
        if after != self._at:
            return False
        self.add(call)
        size = after.result_bytes + len(compact({"args": call.args, "result": call.result}))
        self._at = Position(chained(after.head, call), after.calls + 1, size)
        return True

    def add_fault(self, fault: Fault) -> None:
        self.add(fault)
        self._at = self._at._replace(lab_failed=self._at.lab_failed or fault.blame == "lab")

    def tell_staff(self, detail: str) -> None:
        self.told.append(detail)

    def end(self, ending: Ending) -> None:
        self.add(ending)
        self._at = self._at._replace(ended=True)
