"""A running episode's requests of its world: its tool calls, and the scripted model's answers."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from hmac import compare_digest
from typing import Any, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.labs.scripted import Answer
from labhour_core.limits import WAITING_WORLD_REQUESTS
from labhour_core.models.conversation import Conversation
from labhour_episodes.episode import Episode, refusal_for
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WorldFault
from labhour_episodes.steps import interrupted
from labhour_grader.episodes.referee import Referee
from labhour_store import Store
from labhour_store.keys import digest
from labhour_store.refusals import refusal
from labhour_store.work.episodes import StoredEpisode
from labhour_tools.fixtures import ToolResult
from labhour_tools.routes import WorldScope
from labhour_web.app import has_hung_up
from labhour_web.direct import current_environ

_BUSY_SECONDS = 1


class _Running(NamedTuple):
    stored: StoredEpisode
    episode: Episode


@dataclass(eq=False)
class _Request:
    episode: Episode
    client: Any
    since: float
    waited: float | None = None
    """For a worker. None while it still does."""

    def note_if_let_down(self) -> None:
        """Its agent gave up, after classmates had had every worker."""
        waited = time.monotonic() - self.since if self.waited is None else self.waited
        if waited > _BUSY_SECONDS and has_hung_up(self.client):
            self.episode.ledger.add_fault(interrupted("The lab's tools were too busy to answer in time"))


class StudentLocks:
    """One world request at a time for each student, so that nobody can keep all the workers busy.

    The server's runs of a student's agent take turns apart from the student's own.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: dict[tuple[str, str], threading.Lock] = {}
        self._waiting: Counter[tuple[str, str]] = Counter()

    @contextmanager
    def of(self, student: str, ran_on: str = "laptop") -> Iterator[None]:
        lane = (student, ran_on)
        with self._guard:
            if self._waiting[lane] >= WAITING_WORLD_REQUESTS:
                message = "You have too many requests waiting for the lab's tools. Wait for them to end."
                raise Refusal("too_many_calls", message, 429)
            self._waiting[lane] += 1
            lock = self._locks.setdefault(lane, threading.Lock())
        try:
            with lock:
                yield
        finally:
            with self._guard:
                self._waiting[lane] -= 1
                if not self._waiting[lane]:
                    del self._waiting[lane], self._locks[lane]


class RunningWorlds:
    def __init__(self, store: Store, referee: Referee, worlds: Worlds, locks: StudentLocks) -> None:
        self._store = store
        self._referee = referee
        self._worlds = worlds
        self._locks = locks
        self._in_hand: set[_Request] = set()
        self._begun = lru_cache(maxsize=2048)(self._find)

    def scope(self, lab: Lab, session_id: str, shown_key: str) -> WorldScope:
        """The tools of a session that was admitted. Outside an episode they can be listed, but not called."""
        if (begun := self._begun(session_id)) is None:
            try:
                return WorldScope(self._worlds.outline(lab).tools, _no_episode)
            except WorldFault as fault:
                raise refusal_for(fault.cause) from None
        if begun.stored.ran_on == "server" and not compare_digest(digest(shown_key), session_id):
            # Its id is in the ledger for its student to read. Its key is known to its relay alone.
            raise refusal("unknown_session")
        return WorldScope(begun.episode.tools(), partial(self._call, begun))

    def note_faults(self) -> None:
        """Of the requests in hand, since their episodes may end before they do."""
        for request in list(self._in_hand):
            request.note_if_let_down()

    def has_ticket(self, session_id: str, ticket: str) -> bool:
        begun = self._begun(session_id[:64])
        return begun is not None and compare_digest(
            begun.stored.ticket.encode(), ticket.encode(errors="replace")
        )

    def script_for(self, session_id: str, ticket: str) -> Callable[[Conversation], tuple[Answer, list[str]]]:
        """For the proxy alone. It gives the scripted model's answer, and the names of the world's tools."""
        begun = self._begun(session_id[:64])
        if begun is None or not self.has_ticket(session_id, ticket):
            raise Refusal("invalid_key", "This route is the proxy's.", 401)
        return partial(self._answer, begun)

    def _find(self, session_id: str) -> _Running | None:
        """What never changes of an episode is kept from its first request."""
        stored = self._store.episodes.find(session_id)
        return _Running(stored, self._referee.episode(stored)) if stored else None

    def _answer(self, begun: _Running, conversation: Conversation) -> tuple[Answer, list[str]]:
        with self._in_turn(begun) as waited:
            return begun.episode.scripted(conversation, waited), [tool.name for tool in begun.episode.tools()]

    def _call(self, begun: _Running, name: str, args: Any) -> ToolResult:
        with self._in_turn(begun) as waited:
            made = begun.episode.call(name, args, waited)
        return ToolResult(made.status, made.result)

    @contextmanager
    def _in_turn(self, begun: _Running) -> Iterator[Callable[[float], None]]:
        with self._locks.of(begun.stored.student, begun.stored.ran_on):
            request = _Request(begun.episode, current_environ().get("gunicorn.socket"), time.monotonic())
            self._in_hand.add(request)
            try:
                yield partial(setattr, request, "waited")
            finally:
                self._in_hand.remove(request)
            request.note_if_let_down()


def _no_episode(name: str, args: Any) -> ToolResult:
    message = (
        "This lab's tools work only on a task. Start your agent with `labhour eval EXERCISE -- COMMAND`."
    )
    raise Refusal("no_episode", message)
