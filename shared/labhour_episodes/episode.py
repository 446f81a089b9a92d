"""One run of one task: a seed, and recorded steps. The class, `--offline` and `lab test` all use this."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact, parse
from labhour_core.inputs.redaction import without_keys
from labhour_core.labs.agent_env import answer_within
from labhour_core.labs.lab import Tool
from labhour_core.labs.scripted import Answer
from labhour_core.limits import EPISODE_ANSWER_BYTES, EPISODE_RESULT_BYTES, EPISODE_TOOL_CALLS, MIB
from labhour_core.models.conversation import Conversation
from labhour_core.results.verdict import Finding
from labhour_episodes.host.pool import Waited, Worlds
from labhour_episodes.host.values import WORLD_FAILED, Seeded, WorldFault
from labhour_episodes.scoring import Marked, score
from labhour_episodes.steps import Ending, Executed, Fault, Ledger, Position, Reply

_UNREADABLE = Answer("This scripted model cannot read what the request holds.")


class Episode:
    """A fault of the lab's is recorded, and raised as `world_failed`. Its code is then not run again."""

    def __init__(self, worlds: Worlds, seeded: Seeded, ledger: Ledger) -> None:
        self._worlds = worlds
        self.seeded = seeded
        self.ledger = ledger

    def begin(self) -> str:
        """The prompt."""
        with self._recording_faults():
            return self._worlds.prompt(self.seeded)

    def tools(self) -> tuple[Tool, ...]:
        with self._recording_faults():
            return self._worlds.outline(self.seeded.lab).tools

    def call(self, name: str, args: Any, waited: Waited = None) -> Executed:
        """It is recorded before it is answered. If another server's call came first, it is made again."""
        if (blanked := without_keys(written := compact(args))) != written:
            args = parse(blanked, "The arguments")
        while True:
            at, started = self._running(), time.monotonic()
            if at.calls >= EPISODE_TOOL_CALLS or at.result_bytes > EPISODE_RESULT_BYTES:
                message = (
                    f"An episode may make {EPISODE_TOOL_CALLS:,} tool calls, with "
                    f"{EPISODE_RESULT_BYTES // MIB} MiB of results. Stop whatever is looping."
                )
                raise Refusal("episode_full", message)
            with self._recording_faults():
                made = self._worlds.call(self.seeded, at, self._executed, name, args, waited)
            if self.ledger.add_call(at, made, round((time.monotonic() - started) * 1000, 1)):
                return made

    def scripted(self, conversation: Conversation, waited: Waited = None) -> Answer:
        """The scripted model's answer. If it can begin, and fails on this request, the agent did that."""
        self._running()
        with self._recording_faults():
            try:
                return self._worlds.answer(self.seeded, conversation, waited)
            except WorldFault as fault:
                if fault.blame == "stack":
                    raise
            self._worlds.turns(self.seeded, "model", [])
            return _UNREADABLE

    def end(self, ending: Ending, printed: str | None = None) -> None:
        """An agent that wrote no answer file has its answer taken from what it `printed`."""
        if printed is not None:
            replies = [step.text for step in self.ledger.steps() if isinstance(step, Reply) and step.turn]
            ending = ending._replace(answer=answer_within(printed, replies[-1] if replies else ""))
        kept = ending.answer.encode(errors="replace")[:EPISODE_ANSWER_BYTES].decode(errors="ignore")
        self.ledger.end(ending._replace(answer=kept))

    def score(self, pass_mark: float = 1, *, unharmed: bool = False) -> Marked:
        """Of an episode that has ended. It may be under another version of its lab than it ran on."""
        return score(self._worlds, self.seeded, self.ledger, pass_mark, unharmed=unharmed)

    def _running(self) -> Position:
        at = self.ledger.position()
        if at.ended:
            raise Refusal("unknown_session", "This episode has ended.", 404)
        if at.lab_failed:
            raise refusal_for(WORLD_FAILED)
        return at

    def _executed(self) -> list[Executed]:
        return [step for step in self.ledger.steps() if isinstance(step, Executed)]

    @contextmanager
    def _recording_faults(self) -> Iterator[None]:
        try:
            yield
        except WorldFault as fault:
            self.ledger.tell_staff(fault.detail)
            self.ledger.add_fault(Fault(fault.blame, fault.cause))
            raise refusal_for(fault.cause) from None


def refusal_for(fault: Finding) -> Refusal:
    return Refusal(fault.code, f"{fault.message} Tell the instructor.", 500, retry=False)
