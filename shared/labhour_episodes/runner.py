"""Whatever runs an agent's command: a student's own machine, or the class's sandbox."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from labhour_core.labs.agent_env import agent_text
from labhour_core.results.verdict import Finding
from labhour_episodes.steps import Blame, Ending


class Order(NamedTuple):
    command: Sequence[str]
    env: Mapping[str, str]
    """The runner adds LABHOUR_ANSWER_FILE."""
    files: Mapping[str, bytes] | None = None
    """Laid in a fresh folder, in which it runs. With None, it runs where the runner does."""
    seconds: int | None = None


class Ran(NamedTuple):
    status: int | None = 0
    """None if it did not exit by itself. Below 0, it is the signal that killed it."""
    stdout: bytes = b""
    stderr: str = ""
    """The ends of both."""
    written: bytes | None = None
    """Its answer file."""
    stopped: Finding | None = None
    """Why it has no `status`, or more than that says of why it failed."""
    blame: Blame = "agent"

    def ending(self) -> Ending:
        cause = self.stopped or crash(self.status)
        return Ending(agent_text(self.written or b""), cause, self.blame, self.stderr)

    @property
    def printed(self) -> str | None:
        """Where its answer is to be found, if it wrote none."""
        return agent_text(self.stdout) if self.written is None else None


class Runner(Protocol):
    def run(self, order: Order) -> Ran:
        """Never raises for what the command does, or for a fault of the runner's own."""


def crash(status: int | None) -> Finding | None:
    if status == 0:
        return None
    how = "was killed" if status is None or status < 0 else f"exited with {status}"
    return Finding("agent_crashed", "", f"The agent {how}.")


def out_of(limit: str) -> Finding:
    """`limit` completes "it was stopped"."""
    return Finding("agent_stopped", "", f"The agent was stopped {limit}.")
