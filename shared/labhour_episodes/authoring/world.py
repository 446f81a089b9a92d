"""The names with which an instructor writes a world."""

import marshal
import math
import os
import pickle
import random
from collections.abc import Callable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeVar

from labhour_core.limits import KIB, MIB, PROMPT_BYTES, WORLD_STATE_BYTES
from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.authoring.outcome import Outcome
from labhour_episodes.authoring.questions import QuestionSet, Row, is_task_name, question_set
from labhour_episodes.authoring.tool import WorldTool

F = TypeVar("F", bound=Callable[..., Any])
Test = Callable[[Outcome], object]

_UNREAD: Any = object()


class ToolError(Exception):
    """Raised by a tool, to reply `{"error": code}`. What the tool has changed stays changed."""

    def __init__(self, code: str, status: int = 400) -> None:
        if not (isinstance(status, int) and 400 <= status <= 599):
            raise Mistake(f"A ToolError's status is from 400 to 599, not {status!r}.")
        super().__init__(code)
        self.code = code
        self.status = status


class TaskCheck(NamedTuple):
    name: str
    test: Test
    points: float
    """0 for a `never`."""
    hint: str


class Task:
    """The `t` that a task's function fills in."""

    def __init__(self, seed: str) -> None:
        self.rng = random.Random(seed)
        self.prompt = ""
        self.heard = ""
        """While a solution or a model runs: the text of the request's system and user messages."""
        self.checks: list[TaskCheck] = []
        self.scripts: dict[str, Callable[[], Any]] = {}
        self._db: Any = {}
        self._start = b""
        self._read: Callable[[bytes], Any] = marshal.loads
        self._dice = self.rng.getstate()

    @property
    def db(self) -> Any:
        if self._db is _UNREAD:
            self._db = self.start()
        return self._db

    @db.setter
    def db(self, value: Any) -> None:
        self._db = value

    def solution(self, script: F) -> F:
        self.scripts["solution"] = script
        return script

    def model(self, script: F) -> F:
        self.scripts["model"] = script
        return script

    def check(self, name: str, test: Test, points: float = 1, hint: str = "") -> None:
        is_number = isinstance(points, int | float | Real | Decimal) and not isinstance(points, bool)
        if not (is_number and 0 < float(points) < math.inf):
            raise Mistake(f"The check {name!r} needs a number of points above 0, not {points!r}.")
        self._add(TaskCheck(name, test, points if type(points) is int else float(points), hint))

    def never(self, name: str, test: Test, hint: str = "") -> None:
        self._add(TaskCheck(name, test, 0, hint))

    def _add(self, check: TaskCheck) -> None:
        if not (isinstance(check.name, str) and isinstance(check.hint, str) and callable(check.test)):
            raise Mistake('A check has a name and a function, as in t.check("paid", lambda e: e.db["paid"]).')
        if any(check.name == earlier.name for earlier in self.checks):
            raise Mistake(f"This task already has a check named {check.name!r}.")
        self.checks.append(check)

    def seal(self) -> int:
        """Note how the task's function left things. Gives the state's size in bytes."""
        if not (isinstance(self.prompt, str) and self.prompt.strip()) or "\0" in self.prompt:
            raise Mistake("The task must set t.prompt to some text.")
        if len(self.prompt.encode(errors="replace")) > PROMPT_BYTES:
            raise Mistake(f"t.prompt is over {PROMPT_BYTES // KIB} KiB. Have a tool give the long part.")
        if not self.checks:
            raise Mistake("The task has no t.check and no t.never, so there is nothing to score.")
        self._dice = self.rng.getstate()
        try:
            self._start = marshal.dumps(self._db)  # several times quicker than pickle
        except ValueError:  # such as a defaultdict
            self._start, self._read = pickle.dumps(self._db, pickle.HIGHEST_PROTOCOL), pickle.loads
        if len(self._start) > WORLD_STATE_BYTES:
            raise Mistake(f"t.db is larger than {WORLD_STATE_BYTES // MIB} MiB.")
        self.rewind()
        return len(self._start)

    def start(self) -> Any:
        """A new copy of the state at first."""
        return self._read(self._start)

    @property
    def plain_start(self) -> bytes | None:
        """The state at first, packed, unless it holds objects of classes that are one run's own."""
        return self._start if self._read is marshal.loads else None

    def rewind(self) -> None:
        """Put `db` and `rng` back. Few scripts read `db`, so it is copied only when one does."""
        self._db = _UNREAD
        self.rng.setstate(self._dice)


class EpisodeScore(NamedTuple):
    """What `@world.score` is told of one episode."""

    task: str
    row: Mapping[str, Any] | None
    """None for a task that is not from a question set."""
    score: float
    answer: str


class Questions(NamedTuple):
    """One use of `@world.tasks`."""

    set: QuestionSet
    function: Callable[[Task, Row], object]
    hidden: bool


class World:
    """A lab's tools and tasks."""

    def __init__(self) -> None:
        self.tools: dict[str, WorldTool] = {}
        self.single: dict[str, Callable[[Task], object]] = {}
        """The tasks that are not from a question set."""
        self.hidden: set[str] = set()
        """Of those."""
        self.questions: list[Questions] = []
        self.overall: Callable[[list[EpisodeScore]], object] | None = None

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> Any:
        def add(function: F) -> F:
            tool = WorldTool(function, name, description, parameters)
            if tool.name in self.tools:
                raise Mistake(f"There is already a tool named {tool.name!r}.")
            self.tools[tool.name] = tool
            return function

        return add if function is None else add(_decorated(function, "tool"))

    def task(
        self, function: Callable[..., Any] | None = None, *, name: str | None = None, hidden: bool = False
    ) -> Any:
        def add(function: F) -> F:
            named = function.__name__ if name is None else name
            if not is_task_name(named):
                raise Mistake(f"A task's name is one line of up to 80 characters, not {named!r}.")
            if named in self.single:
                raise Mistake(f"There is already a task named {named!r}. Use @world.task(name=...).")
            self.single[named] = function
            if hidden:
                self.hidden.add(named)
            return function

        return add if function is None else add(_decorated(function, "task"))

    def tasks(self, path: str | os.PathLike[str], hidden: bool = False) -> Callable[[F], F]:
        if not isinstance(path, str | os.PathLike):
            raise Mistake('Name the file of questions, as in: @world.tasks("dev.csv").')
        found = question_set(os.fspath(path))

        def add(function: F) -> F:
            self.questions.append(Questions(found, function, bool(hidden)))
            return function

        return add

    def maker(self, task: str) -> Callable[[Task], object]:
        if task in self.single:
            return self.single[task]
        for each in self.questions:
            if (row := each.set.row(task)) is not None:
                return lambda t: each.function(t, row)
        raise Mistake(f"The world has no task named {task!r}.")

    def row(self, task: str) -> Row | None:
        return next((each.set.row(task) for each in self.questions if task in each.set.rows), None)

    def score(self, function: F) -> F:
        if self.overall is not None:
            raise Mistake("There is already a @world.score.")
        if not callable(function):
            raise Mistake("Write @world.score with no brackets, above: def overall(episodes).")
        self.overall = function
        return function


def _decorated(function: F, kind: str) -> F:
    if not callable(function):
        raise Mistake(f"Give the name by keyword: @world.{kind}(name={function!r}).")
    return function
