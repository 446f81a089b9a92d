"""What passes between a world and those who run it."""

from collections.abc import Sequence
from typing import NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import Tool
from labhour_core.results.grades import ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_episodes.steps import Asked, Culprit, Executed, interrupted

WORLD_FILE = "private/world.py"
WORLD_FAILED = Finding("world_failed", "", "The lab's own code failed. This is not your mistake.")


class WorldFault(Unchecked):
    """The lab's code raised, hung or broke a rule, or else the stack lost the process that ran it.

    Only `detail` says how, and it is not for students.
    """

    def __init__(self, detail: str, blame: Culprit = "lab") -> None:
        self.cause = (
            WORLD_FAILED if blame == "lab" else interrupted("A process of the class's was lost").cause
        )
        super().__init__(self.cause.code, self.cause.message)
        self.detail = detail
        self.blame = blame


class Seeded(NamedTuple):
    """A task made concrete."""

    lab: Lab
    task: str
    seed: str | int

    @property
    def where(self) -> str:
        return f"{self.lab.name}/{WORLD_FILE}" + (f", task {self.task}" if self.task else "")


class TaskGroup(NamedTuple):
    """What is tried as one: a question set, under its file's name, or else a single task."""

    name: str
    tasks: tuple[str, ...]
    hidden: bool
    is_set: bool = False


class Outline(NamedTuple):
    tools: tuple[Tool, ...]
    tasks: tuple[str, ...]
    """The public ones."""
    hidden: tuple[str, ...] = ()
    has_overall: bool = False
    """Whether it has a `@world.score`."""
    groups: tuple[TaskGroup, ...] = ()
    """All its tasks, the public ones first."""


class Turn(NamedTuple):
    """What a model would say in one turn: some calls, or else its answer."""

    calls: tuple[Asked, ...] = ()
    answer: str = ""


class Deeds(NamedTuple):
    """What checks see of an episode's steps."""

    calls: Sequence[Executed] = ()
    asked: Sequence[Asked] = ()
    replies: Sequence[str] = ()
    answer: str = ""
    turns: int = 0
    tokens: int = 0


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
