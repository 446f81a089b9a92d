"""One episode in a class, from a laptop."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Self

from labhour.printing import output
from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.agent_env import agent_variables
from labhour_core.limits import EPISODE_ANSWER_BYTES
from labhour_core.results.grades import Grade
from labhour_episodes.runner import Ran

Json = dict[str, Any]
Ask = Callable[..., Json]
"""`Client.ask_tools`."""

LAB_EDITED = "labhour: the lab has been edited since that episode, so its values may differ."

_PATIENCE_SECONDS = 120
_PASSING = ("stack_unreachable", "store_unavailable", "attempt_running", "class_paused", "attempt_waiting")
_PACED = ("episode_too_soon", "too_many_sessions", "too_many_calls")


class Episode:
    """One session on a task of your own. As a context manager, it is finished on the way out."""

    def __init__(self, prompt: str, session: Sequence[str], end: Callable[[Ran], Grade]) -> None:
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


def practise(ask: Ask, exercise: str, task: str, envelope: Any = None, **again: Any) -> Episode:
    body = {"task": task, "envelope": envelope, **again}
    begun = patiently(ask, "exercises", exercise, "episodes", body=body, through=())
    if begun.get("lab_edited"):
        output.warn(LAB_EDITED)
    return begun_episode(ask, begun)


def begun_episode(ask: Ask, begun: Json) -> Episode:
    def end(ran: Ran) -> Grade:
        printed = ran.printed and ran.printed[-EPISODE_ANSWER_BYTES:]
        told = {
            "answer": ran.ending().answer[:EPISODE_ANSWER_BYTES],
            "printed": printed,
            "status": ran.status,
        }
        return Grade.from_json(patiently(ask, "episodes", begun["session_id"], "end", body=told))

    return Episode(
        begun["prompt"], [begun[field] for field in ("session_id", "api_key", "base_url", "tools_url")], end
    )


def patiently(ask: Ask, *path: str, body: Json, through: Sequence[str] = _PASSING) -> Json:
    """A stack that restarts is waited for, and so is the end of a minute that has had too many calls.

    An attempt that the class keeps waiting waits for as long as it takes.
    """
    deadline, told = time.monotonic() + _PATIENCE_SECONDS, False
    while True:
        try:
            return ask("POST", *path, json=body)
        except (Refusal, Unchecked) as cause:
            if cause.code == "attempt_waiting":
                deadline = time.monotonic() + _PATIENCE_SECONDS
            if cause.code not in (*through, *_PACED) or time.monotonic() > deadline:
                raise
            if not told:
                output.warn(f"labhour: waiting. {cause.message}")
            told = True
            time.sleep(5 if cause.code in _PACED else 1)
