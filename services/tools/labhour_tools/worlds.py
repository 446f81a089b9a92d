"""A running episode's requests of its world: its tool calls, and the scripted model's answers."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from hmac import compare_digest
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact, parse
from labhour_core.inputs.redaction import without_keys
from labhour_core.labs.catalog import Lab
from labhour_core.limits import EPISODE_RESULT_BYTES, EPISODE_TOOL_CALLS, MIB, WAITING_WORLD_REQUESTS
from labhour_core.models.conversation import Conversation
from labhour_core.models.scripted import Answer
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Executed, Seeded, WorldFault
from labhour_grader.episodes import Referee
from labhour_grader.episodes.referee import world_failed
from labhour_grader.episodes.scoring import executed
from labhour_store import Store
from labhour_store.keys import digest
from labhour_store.refusals import refusal
from labhour_store.work.episodes import Episode, Fault, RecordedCall
from labhour_tools.fixtures import ToolResult
from labhour_tools.routes import WorldScope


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
        self._begun = lru_cache(maxsize=2048)(self._find)

    def scope(self, lab: Lab, session_id: str, shown_key: str) -> WorldScope:
        """The tools of a session that was admitted. Outside an episode they can be listed, but not called."""
        begun = self._begun(session_id)
        if begun and begun[0].ran_on == "server" and not compare_digest(digest(shown_key), session_id):
            # Its id is in the ledger for its student to read. Its key is known to its relay alone.
            raise refusal("unknown_session")
        try:
            tools = self._worlds.outline(begun[1].lab if begun else lab).tools
        except WorldFault as fault:
            raise (self._blame(begun[0], fault) if begun else world_failed()) from None
        return WorldScope(tools, partial(self._call, *begun) if begun else _no_episode)

    def has_ticket(self, session_id: str, ticket: str) -> bool:
        begun = self._begun(session_id[:64])
        return begun is not None and compare_digest(begun[0].ticket.encode(), ticket.encode(errors="replace"))

    def script_for(self, session_id: str, ticket: str) -> Callable[[Conversation], tuple[Answer, list[str]]]:
        """For the proxy alone. It gives the scripted model's answer, and the names of the world's tools."""
        begun = self._begun(session_id[:64])
        if begun is None or not self.has_ticket(session_id, ticket):
            raise Refusal("invalid_key", "This route is the proxy's.", 401)
        return partial(self._answer, *begun)

    def _answer(
        self, episode: Episode, seeded: Seeded, conversation: Conversation
    ) -> tuple[Answer, list[str]]:
        with self._in_turn(episode):
            tools = self._worlds.outline(seeded.lab).tools
            return self._worlds.answer(seeded, conversation), [tool.name for tool in tools]

    def _find(self, session_id: str) -> tuple[Episode, Seeded] | None:
        """What never changes of an episode is kept from its first request."""
        episode = self._store.episodes.find(session_id)
        if episode is None:
            return None
        return episode, self._referee.seeded(self._store.exercises.get(episode.exercise).lab, episode)

    def _call(self, begun: Episode, seeded: Seeded, name: str, args: Any) -> ToolResult:
        """The call is in the ledger before it is answered, so a crash loses none that was."""
        if (blanked := without_keys(written := compact(args))) != written:
            args = parse(blanked, "The arguments")
        with self._in_turn(begun) as episode:
            if episode.calls >= EPISODE_TOOL_CALLS or episode.result_bytes > EPISODE_RESULT_BYTES:
                message = (
                    f"An episode may make {EPISODE_TOOL_CALLS:,} tool calls, with "
                    f"{EPISODE_RESULT_BYTES // MIB} MiB of results. Stop whatever is looping."
                )
                raise Refusal("episode_full", message)

            def history() -> list[Executed]:
                return executed(self._store, self._store.episodes.events(episode))

            started = time.monotonic()
            call = self._worlds.call(episode.id, seeded, episode.calls, history, name, args)
            elapsed_ms = round((time.monotonic() - started) * 1000, 1)
            self._store.episodes.record_call(episode, RecordedCall(*call), elapsed_ms)
        return ToolResult(call.status, call.result)

    @contextmanager
    def _in_turn(self, begun: Episode) -> Iterator[Episode]:
        """The episode as it stands now. Once its world has failed, that is not run again for it."""
        with self._locks.of(begun.student, begun.ran_on):
            episode = self._store.episodes.find(begun.id)
            if episode is None or episode.ending:
                raise refusal("unknown_session")
            if episode.fault:
                raise world_failed()
            try:
                yield episode
            except WorldFault as fault:
                raise self._blame(episode, fault) from None

    def _blame(self, episode: Episode, fault: WorldFault) -> Refusal:
        return self._referee.blame_world(episode.exercise, Fault(episode.draw.task, episode.id, fault.detail))


def _no_episode(name: str, args: Any) -> ToolResult:
    message = (
        "This lab's tools work only on a task. Start your agent with `labhour eval EXERCISE -- COMMAND`."
    )
    raise Refusal("no_episode", message)
