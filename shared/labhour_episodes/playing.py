"""A whole episode with no agent and no model, to try a lab."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from labhour_core.errors import Refusal
from labhour_core.limits import SCRIPT_TURNS
from labhour_core.results.grades import Grade
from labhour_episodes.episode import Episode
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Seeded, Turn, WorldFault
from labhour_episodes.steps import Asked, Ending, Executed, MemoryLedger, Reply

REPEAT_ADVICE = "Draw from t.rng, and don't read the clock or uuid4."


class Played(NamedTuple):
    prompt: str
    calls: tuple[Executed, ...]
    answer: str
    grade: Grade


class Player:
    """Its methods raise `WorldFault` for whatever would make a student's episode an `error`."""

    def __init__(self, worlds: Worlds, seeded: Seeded) -> None:
        self._worlds, self._seeded = worlds, seeded
        self._ledger = MemoryLedger(secrets.token_hex(8))
        self._episode = Episode(worlds, seeded, self._ledger)

    def follow(self, script: Literal["solution", "model"]) -> Played | None:
        """As a plain loop would. None if the task has no such script."""
        spec = self._seeded.lab.spec
        most = SCRIPT_TURNS if script == "solution" else spec.envelope.under("", spec.policy)["max_turns"]
        taken: list[Turn] = []
        results: list[list[Any]] = []
        while len(taken) < most and (not taken or taken[-1].calls):
            turns = self._worlds.turns(self._seeded, script, results)
            if not turns:
                return None
            if turns[:-1] != taken:
                raise self._mistake(
                    f"The {script} takes other steps when it is run again on the same results."
                )
            taken = turns
            results.append(self._take(turns[-1]))
        if taken[-1].calls and script == "solution":
            raise self._mistake(f"The solution has not ended after {SCRIPT_TURNS} turns.")
        return self._end(taken[-1].answer)

    def repeat(self, calls: Sequence[Asked], answer: str) -> Played:
        """Make these calls whatever comes of them, and give this answer."""
        if calls or answer:
            self._take(Turn(tuple(calls), answer))
        return self._end(answer)

    def _take(self, turn: Turn) -> list[Any]:
        self._ledger.add(Reply(turn.answer, turn.calls))
        try:
            return [self._episode.call(name, json.loads(to_json(args))).result for name, args in turn.calls]
        except Refusal as refusal:
            raise self._mistake(refusal.message) from None

    def _end(self, answer: str) -> Played:
        prompt = ""
        with suppress(Refusal):
            prompt = self._episode.begin()
        self._episode.end(Ending(answer))
        grade = self._episode.score().grade
        if grade.error or grade.warnings:
            raise self._mistake(f"The same seed does not give the same tool results. {REPEAT_ADVICE}")
        calls = tuple(step for step in self._ledger.steps() if isinstance(step, Executed))
        return Played(prompt, calls, answer, grade)

    def _mistake(self, otherwise: str) -> WorldFault:
        return WorldFault(next(iter(self._ledger.told), f"{self._seeded.where}: {otherwise}"))
