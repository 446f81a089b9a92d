"""Episodes in a class, from a laptop: for practice, or as an attempt."""

import random
from collections.abc import Callable, Generator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from labhour.client import Client
from labhour.episode import Episode, begun_episode, patiently, practise
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.text import clip
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Finding


class Wanted(NamedTuple):
    """What to practise: tasks on fresh values, or else an earlier episode `again`."""

    tasks: Sequence[str] = ()
    repeat: int = 1
    sample: int | None = None
    again: str = ""
    replayed: tuple[int, ...] = ()
    """The places, among that episode's model calls, of those that count as made already."""

    def among(self, public: Sequence[str]) -> list[str]:
        """A task's name for each episode."""
        for task in self.tasks:
            if task not in public:
                known = clip(", ".join(public), 500)
                raise Refusal("unknown_task", f"This lab has no task named {task!r}. It has: {known}.")
        tasks = list(dict.fromkeys(self.tasks)) or public
        places = random.sample(range(len(tasks)), min(self.sample or len(tasks), len(tasks)))
        return [tasks[place] for place in sorted(places) for _ in range(self.repeat)]


class Practice:
    def __init__(self, client: Client, exercise: str, envelope: Any, wanted: Wanted) -> None:
        found = client.ask_tools("GET", "exercises", exercise, "tasks")
        self._tasks = [""] * wanted.repeat if wanted.again else wanted.among(found["tasks"])
        again: dict[str, Any] = {"again": wanted.again, "replayed": wanted.replayed} if wanted.again else {}
        self._begin: Callable[[str], Episode] = partial(
            practise, client.ask_tools, exercise, envelope=envelope, **again
        )
        self._total = partial(patiently, client.ask_tools, "exercises", exercise, "total")
        self._pass_mark, self._has_overall = found["pass_mark"], found["has_overall"]
        self._unmade: list[Grade] = []
        self.due = len(self._tasks)

    def episodes(self) -> Generator[Episode, None, None]:
        for task in self._tasks:
            try:
                yield self._begin(task)
            except Unchecked as cause:
                if cause.code != "world_failed":
                    raise
                error = Finding(cause.code, task, cause.message)
                self._unmade.append(Grade.erred(error)._replace(task=task))

    def verdict(self, results: Sequence[Grade]) -> Grade:
        grade = Grade.of(episodes=[*results, *self._unmade], pass_mark=self._pass_mark)
        if grade.error or not self._has_overall:
            return grade
        try:
            total = self._total(body={"sessions": [each.session for each in results]})
        except Unchecked as cause:
            return Grade.erred(Finding(cause.code, "", cause.message))._replace(episodes=grade.episodes)
        return grade.with_score(total["score"], self._pass_mark)


class HandIn:
    """An attempt: a new one, or the last if that still has episodes to run."""

    def __init__(self, client: Client, exercise: str, envelope: Any) -> None:
        self._client = client
        self._body = {"envelope": envelope}
        taken = patiently(
            client.ask_tools, "exercises", exercise, "attempts", body=self._body, through=["attempt_running"]
        )
        self.id: str = taken["id"]
        self.due: int = taken["due"]
        self.graded_on: str = taken["graded_on"]
        self.finish_by = datetime.now() + timedelta(seconds=taken["seconds_left"])
        self.resumed: bool = taken["resumed"]
        self.attempts_left: int | None = taken["attempts_left"]

    def episodes(self) -> Generator[Episode, None, None]:
        while begun := patiently(self._client.ask_tools, "attempts", self.id, "episodes", body=self._body):
            yield begun_episode(self._client.ask_tools, begun)

    def verdict(self, results: Sequence[Grade]) -> Grade:
        """The server's, which rests on its own record and not on these."""
        patiently(self._client.ask_tools, "attempts", self.id, "end", body={})
        return Grade.from_json(self._client.wait_for(self.id))
