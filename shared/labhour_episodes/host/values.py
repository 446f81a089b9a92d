"""What passes between a world and those who run it."""

from typing import Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import Tool
from labhour_core.results.grades import ScoredCheck

WORLD_FILE = "private/world.py"


class WorldFault(Unchecked):
    """The lab's code raised, hung or broke a rule. Only `detail` says how, and it is not for students."""

    def __init__(self, detail: str) -> None:
        super().__init__("world_failed", "The lab's own code failed. This is not your mistake.")
        self.detail = detail


class Seeded(NamedTuple):
    """A task made concrete."""

    lab: Lab
    task: str
    seed: str | int


class Outline(NamedTuple):
    tools: tuple[Tool, ...]
    tasks: tuple[str, ...]


class Asked(NamedTuple):
    name: str
    args: Any


class Executed(NamedTuple):
    name: str
    args: Any
    status: int
    result: Any


class Change(NamedTuple):
    """One place in the state, with its values as short JSON texts, or `absent`."""

    path: str
    before: str
    after: str


class Scored(NamedTuple):
    checks: tuple[ScoredCheck, ...]
    changes: tuple[Change, ...]
    differs: str
    """Empty, or the first call that now gives another result than was recorded."""


class Played(NamedTuple):
    """An episode that was played with no agent, to try the lab."""

    prompt: str
    calls: tuple[Executed, ...]
    answer: str
    checks: tuple[ScoredCheck, ...]
    state: str
    """A digest of the state at the end."""
