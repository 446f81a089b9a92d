"""Episodes in a class, from a laptop: one at a time, for practice, or as an attempt."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

from labhour.client import Client, Json, Session
from labhour.printing import output
from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.agent_env import agent_variables
from labhour_core.limits import EPISODE_ANSWER_BYTES
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Finding
from labhour_episodes.runner import Ran

_PATIENCE_SECONDS = 120
_PASSING = ("stack_unreachable", "store_unavailable", "attempt_running", "class_paused", "attempt_waiting")
_PACED = ("episode_too_soon", "too_many_sessions", "too_many_calls")


class Episode:
    """One session on a task of your own. As a context manager, it is finished on the way out."""

    def __init__(self, prompt: str, session: Session, end: Callable[[Ran], Grade]) -> None:
        self.prompt = prompt
        self.session_id, self.api_key, self.base_url, self.tools_url = session
        self._end = end
        self._grade: Grade | None = None

    @property
    def result(self) -> Json | None:
        """What `finish` returned."""
        return self._grade.to_json() if self._grade else None

    @property
    def env(self) -> dict[str, str]:
        """The variables that `labhour eval` sets, but for LABHOUR_ANSWER_FILE."""
        own = {"LABHOUR_SESSION": self.session_id, "LABHOUR_PROMPT": self.prompt}
        return agent_variables(self.base_url, self.api_key, self.tools_url) | own

    def finish(self, answer: object = "") -> Json:
        """End the episode and have it scored. Only the first answer counts."""
        text = "" if answer is None else str(answer)
        return self.finish_as(Ran(written=text.encode(errors="replace"))).to_json()

    def finish_as(self, ran: Ran) -> Grade:
        """For the labhour command alone."""
        self._grade = self._grade or self._end(ran)
        return self._grade

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()


def practise(client: Client, exercise: str, task: str, envelope: Any = None) -> Episode:
    body = {"task": task, "envelope": envelope}
    return _episode(client, _patiently(client, "exercises", exercise, "episodes", body=body, through=()))


class Practice:
    """Each task, so many times, on fresh seeds."""

    def __init__(
        self, client: Client, exercise: str, envelope: Any, tasks: Sequence[str], repeat: int
    ) -> None:
        found = client.ask_tools("GET", "exercises", exercise, "tasks")
        self._tasks = [task for task in chosen_tasks(found["tasks"], tasks) for _ in range(repeat)]
        self._begin = partial(practise, client, exercise, envelope=envelope)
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
        taken = _patiently(
            client, "exercises", exercise, "attempts", body=self._body, through=["attempt_running"]
        )
        self.id: str = taken["id"]
        self.due: int = taken["due"]
        self.graded_on: str = taken["graded_on"]
        self.finish_by = datetime.now() + timedelta(seconds=taken["seconds_left"])
        self.resumed: bool = taken["resumed"]
        self.attempts_left: int | None = taken["attempts_left"]

    def episodes(self) -> Iterator[Episode]:
        while begun := _patiently(self._client, "attempts", self.id, "episodes", body=self._body):
            yield _episode(self._client, begun)

    def verdict(self, results: Sequence[Grade]) -> Grade:
        """The server's, which rests on its own record and not on these."""
        _patiently(self._client, "attempts", self.id, "end", body={})
        return Grade.from_json(self._client.wait_for(self.id))


def chosen_tasks(tasks: Sequence[str], wanted: Sequence[str]) -> Sequence[str]:
    for task in wanted:
        if task not in tasks:
            raise Refusal("unknown_task", f"This lab has no task named {task!r}. It has: {', '.join(tasks)}.")
    return list(dict.fromkeys(wanted)) or tasks


def _episode(client: Client, begun: Json) -> Episode:
    def end(ran: Ran) -> Grade:
        printed = ran.printed and ran.printed[-EPISODE_ANSWER_BYTES:]
        told = {
            "answer": ran.ending().answer[:EPISODE_ANSWER_BYTES],
            "printed": printed,
            "status": ran.status,
        }
        return Grade.from_json(_patiently(client, "episodes", begun["session_id"], "end", body=told))

    return Episode(begun["prompt"], Session(*(begun[field] for field in Session._fields)), end)


def _patiently(client: Client, *path: str, body: Json, through: Sequence[str] = _PASSING) -> Json:
    """A stack that restarts is waited for, and so is the end of a minute that has had too many calls."""
    deadline, told = time.monotonic() + _PATIENCE_SECONDS, False
    while True:
        try:
            return client.ask_tools("POST", *path, json=body)
        except (Refusal, Unchecked) as cause:
            if cause.code not in (*through, *_PACED) or time.monotonic() > deadline:
                raise
            if not told:
                output.warn(f"labhour: waiting. {cause.message}")
            told = True
            time.sleep(5 if cause.code in _PACED else 1)
