"""Running worlds, from any number of threads or greenlets. Every method may raise `WorldFault`."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from labhour_core.labs.catalog import Lab
from labhour_core.limits import WORLD_SECONDS
from labhour_core.models.conversation import Conversation
from labhour_core.models.scripted import Answer
from labhour_episodes.host.channel import WorldJob, WorldReply
from labhour_episodes.host.processes import Processes
from labhour_episodes.host.values import (
    WORLD_FILE,
    Asked,
    Executed,
    Outline,
    Played,
    Scored,
    Seeded,
    WorldFault,
)


class Worlds:
    """Workers start when they are first needed, and end with `close` or with this process."""

    def __init__(self, seconds: float = WORLD_SECONDS) -> None:
        self._processes = Processes(seconds)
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

    def prompt(self, seeded: Seeded) -> str:
        prompt: str = self._do("prompt", seeded)
        return prompt

    def answer(self, seeded: Seeded, conversation: Conversation) -> Answer:
        """The scripted model's."""
        answer: Answer = self._do("answer", seeded, conversation)
        return answer

    def call(
        self,
        episode: str,
        seeded: Seeded,
        done: int,
        history: Callable[[], Sequence[Executed]],
        name: str,
        args: Any,
    ) -> Executed:
        """Make an episode's next call, after the `done` calls that `history` gives.

        The caller makes one episode's calls one at a time, and records each, a refused one too.
        """
        job = _job("call", seeded)
        with self._processes.lend(job) as (process, moved):
            reply = process.do(job._replace(moved=moved, args=(episode, done, None, name, args)))
            if reply.value is None and not reply.fault:
                reply = process.do(job._replace(args=(episode, done, list(history()), name, args)))
        executed: Executed = self._value(reply, job, seeded)
        return executed

    def score(
        self,
        seeded: Seeded,
        calls: Sequence[Executed],
        asked: Sequence[Asked],
        answer: str,
        turns: int,
        tokens: int,
        replies: Sequence[str] = (),
    ) -> Scored:
        """Run the task's checks on what these calls make of the seed. A large state is reused, if held."""
        scored: Scored = self._do(
            "score", seeded, list(calls), list(asked), answer, turns, tokens, list(replies)
        )
        return scored

    def play(
        self,
        seeded: Seeded,
        script: Literal["solution", "model"] | None = None,
        calls: Sequence[Asked] = (),
        answer: str = "",
    ) -> Played:
        """Play a whole episode by one of the task's scripts, or with these calls and this answer."""
        played: Played = self._do("play", seeded, script, list(calls), answer)
        return played

    def _do(self, kind: str, seeded: Seeded, *args: Any) -> Any:
        job = _job(kind, seeded)._replace(args=args)
        with self._processes.lend(job) as (process, moved):
            return self._value(process.do(job._replace(moved=moved)), job, seeded)

    def _value(self, reply: WorldReply, job: WorldJob, seeded: Seeded) -> Any:
        if reply.fault:
            where = f"{seeded.lab.name}/{WORLD_FILE}" + (f", task {seeded.task}" if seeded.task else "")
            told = reply.fault.replace(job.folder + os.sep, f"{seeded.lab.name}/")
            raise WorldFault(f"{where}:\n{told}")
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
