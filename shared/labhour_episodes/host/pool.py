"""Running worlds, from any number of threads or greenlets. Every method may raise `WorldFault`."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, Self

from labhour_core.labs.catalog import Lab
from labhour_core.labs.scripted import Answer
from labhour_core.limits import WORLD_SECONDS
from labhour_core.models.conversation import Conversation
from labhour_core.results.grades import Grade
from labhour_episodes.authoring.world import EpisodeScore
from labhour_episodes.host.channel import WorldJob, WorldReply
from labhour_episodes.host.process import Process
from labhour_episodes.host.processes import Processes
from labhour_episodes.host.values import WORLD_FILE, Deeds, Outline, Scored, Seeded, Turn, WorldFault
from labhour_episodes.steps import Executed, Position

Waited = Callable[[float], None] | None
"""Is told for how many seconds no worker was free."""


class Worlds:
    """Workers start when they are first needed, and end with `close` or with this process."""

    def __init__(self, seconds: float = WORLD_SECONDS, clock_ahead: float = 0) -> None:
        """`clock_ahead` is in seconds, and shows a world that reads the clock."""
        self._processes = Processes(partial(Process, seconds, clock_ahead))
        self._outlines: dict[tuple[Any, ...], Outline] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._processes.close()

    def outline(self, lab: Lab) -> Outline:
        seeded = Seeded(lab, "", "")
        key = _job("outline", seeded).key
        if key not in self._outlines:
            self._outlines[key] = self._do("outline", seeded)
        return self._outlines[key]

    def overall(self, lab: Lab, episodes: Sequence[Grade]) -> float | None:
        """What `@world.score` makes of an attempt's episodes, none of which erred. None if there is none."""
        if not self.outline(lab).has_overall:
            return None
        told = [
            EpisodeScore(each.task or "", None, each.score or 0.0, each.answer or "") for each in episodes
        ]
        score: float | None = self._do("overall", Seeded(lab, "", ""), told)
        return score

    def sweep(self, lab: Lab, cpu_seconds: float) -> None:
        """Set up each row of each question set, and score an idle agent on it, until the time is used."""
        self._do("sweep", Seeded(lab, "", ""), cpu_seconds)

    def prompt(self, seeded: Seeded) -> str:
        prompt: str = self._do("prompt", seeded)
        return prompt

    def answer(self, seeded: Seeded, conversation: Conversation, waited: Waited = None) -> Answer:
        """The scripted model's."""
        answer: Answer = self._do("answer", seeded, conversation, waited=waited)
        return answer

    def turns(
        self, seeded: Seeded, script: Literal["solution", "model"], results: Sequence[list[Any]]
    ) -> list[Turn]:
        """All that a script says, given each turn's results so far. Nothing, if there is no script."""
        turns: list[Turn] = self._do("turns", seeded, script, results)
        return turns

    def call(
        self,
        seeded: Seeded,
        at: Position,
        history: Callable[[], Sequence[Executed]],
        name: str,
        args: Any,
        waited: Waited = None,
    ) -> Executed:
        """Make the call that comes after `at`. `history` gives the earlier ones, refused ones too."""
        job = _job("call", seeded)
        with self._lent(job, waited) as (process, moved):
            reply = process.do(job._replace(moved=moved, args=(at, None, name, args)))
            if reply.value is None and not reply.fault:
                reply = process.do(job._replace(args=(at, history()[: at.calls], name, args)))
        executed: Executed = self._value(reply, job, seeded)
        return executed

    def score(self, seeded: Seeded, deeds: Deeds, head: str = "", *, only_nevers: bool = False) -> Scored:
        """Run the task's checks on what the calls make of the seed. A large state at `head` is reused."""
        scored: Scored = self._do("score", seeded, deeds, head, only_nevers)
        return scored

    def _do(self, kind: str, seeded: Seeded, *args: Any, waited: Waited = None) -> Any:
        job = _job(kind, seeded)._replace(args=args)
        with self._lent(job, waited) as (process, moved):
            return self._value(process.do(job._replace(moved=moved)), job, seeded)

    @contextmanager
    def _lent(self, job: WorldJob, waited: Waited) -> Iterator[tuple[Process, bool]]:
        asked = time.monotonic()
        with self._processes.lend(job) as lent:
            if waited:
                waited(time.monotonic() - asked)
            yield lent

    def _value(self, reply: WorldReply, job: WorldJob, seeded: Seeded) -> Any:
        if reply.fault:
            told = reply.fault.replace(job.folder + os.sep, f"{seeded.lab.name}/")
            raise WorldFault(f"{seeded.where}:\n{told}", "stack" if reply.lost else "lab")
        if reply.size:
            self._processes.sizes[job.folder] = reply.size
        return reply.value


def _job(kind: str, seeded: Seeded) -> WorldJob:
    folder = seeded.lab.folder.absolute()
    try:
        stamp = (folder / WORLD_FILE).stat().st_mtime_ns
    except OSError:
        stamp = 0
    return WorldJob(kind, str(folder), stamp, seeded.task, seeded.seed)
