"""Episodes in a class, from a laptop: for practice, or as an attempt."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from labhour.client import Client
from labhour.episode import Episode, begun_episode, patiently, practise
from labhour_core.errors import Refusal, Unchecked
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Finding


class Practice:
    """Each task, so many times, on fresh seeds."""

    def __init__(
        self, client: Client, exercise: str, envelope: Any, tasks: Sequence[str], repeat: int
    ) -> None:
        found = client.ask_tools("GET", "exercises", exercise, "tasks")
        self._tasks = [task for task in chosen_tasks(found["tasks"], tasks) for _ in range(repeat)]
        self._begin = partial(practise, client.ask_tools, exercise, envelope=envelope)
        self._pass_mark = found["pass_mark"]
        self._unmade: list[Grade] = []
        self.due = len(self._tasks)

    def episodes(self) -> Iterator[Episode]:
        for task in self._tasks:
            try:
                yield self._begin(task)
            except Unchecked as cause:
                if cause.code != "world_failed":
                    raise
                error = Finding(cause.code, task, cause.message)
                self._unmade.append(Grade.erred(error)._replace(task=task))

    def verdict(self, results: Sequence[Grade]) -> Grade:
        return Grade.of(episodes=[*results, *self._unmade], pass_mark=self._pass_mark)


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

    def episodes(self) -> Iterator[Episode]:
        while begun := patiently(self._client.ask_tools, "attempts", self.id, "episodes", body=self._body):
            yield begun_episode(self._client.ask_tools, begun)

    def verdict(self, results: Sequence[Grade]) -> Grade:
        """The server's, which rests on its own record and not on these."""
        patiently(self._client.ask_tools, "attempts", self.id, "end", body={})
        return Grade.from_json(self._client.wait_for(self.id))


def chosen_tasks(tasks: Sequence[str], wanted: Sequence[str]) -> Sequence[str]:
    for task in wanted:
        if task not in tasks:
            raise Refusal("unknown_task", f"This lab has no task named {task!r}. It has: {', '.join(tasks)}.")
    return list(dict.fromkeys(wanted)) or tasks
