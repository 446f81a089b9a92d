"""Admitting and settling model calls. The rules are in lua/admit.lua and the modules that it requires."""

import random
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.limits import RECORDED_ARGS_CHARS, RECORDED_REPLY_CHARS, RECORDED_TOOL_CALLS
from labhour_core.policy import MOST
from labhour_core.redaction import without_keys
from labhour_core.text import clip
from labhour_store.connection import Connection, StoreError
from labhour_store.keys import key
from labhour_store.ledger import event_data, recorded_call
from labhour_store.scripts import WAITER_LASTS_MS
from labhour_store.sessions import Sessions

Outcome = Literal["ok", "upstream_error", "timed_out", "disconnected", "truncated", "abandoned"]


@dataclass(frozen=True, kw_only=True)
class Ask:
    key: str
    model: str
    prompt_tokens: int
    """An estimate."""
    max_output: int | None = None
    min_output: int = 1
    """The least cap with which the call can be made."""
    prompt_sha256: str
    upstream: bool
    """Whether the class has a live backend."""
    slots: int
    id: str = field(default_factory=lambda: secrets.token_hex(8))


class Call(NamedTuple):
    id: str
    backend: Literal["fixture", "live"]
    lab: str
    student: str
    session: str
    max_output_tokens: int
    timeout_seconds: int
    t_queue_ms: int


class Ending(NamedTuple):
    outcome: Outcome
    tokens: int
    t_generate_ms: float
    reply: str = ""
    tool_calls: Sequence[Mapping[str, Any]] = ()
    produced: bool = True
    """False where upstream failed and gave nothing: the allowance is then spared the turn."""


class Calls:
    def __init__(self, db: Connection, sessions: Sessions) -> None:
        self._db = db
        self._sessions = sessions
        self._unsettled: dict[str, Ending | None] = {}

    def admit(self, ask: Ask) -> Call:
        """Wait for the call's turn, or raise a refusal that the ledger has recorded."""
        answer = self.attempt(ask, again=False)
        while isinstance(answer, float):
            # Whoever frees the way wakes this waiter. Asking again meanwhile only keeps its lease alive.
            self._db.waiting.blpop([key("wake", ask.id)], answer)
            answer = self.attempt(ask, again=True)
        return answer

    def attempt(self, ask: Ask, again: bool) -> Call | float:
        """The running call, or the seconds after which a waiter must ask again."""
        fixture = ask.model == "fixture" or ask.model.startswith("fixture:")
        given = {
            "id": ask.id,
            "session": self._sessions.id_of(ask.key),
            "wants": "fixture" if fixture else "live" if ask.model == "live" else "either",
            "model": clip(without_keys(ask.model), 100),
            "prompt_tokens": ask.prompt_tokens,
            "max_output": ask.max_output and max(min(ask.max_output, MOST), ask.min_output),
            "min_output": ask.min_output,
            "prompt_sha256": ask.prompt_sha256,
            "upstream": ask.upstream,
            "slots": ask.slots,
            "again": again,
        }
        answer = self._db.decide("admit", given)
        if "wait_ms" in answer:
            # At random, or those who came together would all ask together, and stall the calls that run.
            renewal = WAITER_LASTS_MS * random.uniform(0.3, 0.6)
            return float(min(answer["wait_ms"] + 10, renewal) / 1000)
        return Call(**answer)

    def settle(self, call_id: str, ending: Ending | None) -> None:
        """End a call, once. If Redis is away, `reap` tries again."""
        try:
            self._settle(call_id, ending)
        except StoreError:
            self._unsettled[call_id] = ending

    def refuse(self, session_key: str, refusal: Refusal) -> None:
        """Count and record a refusal of the proxy's own. A bad key or a flood is raised in its place."""
        self._db.decide("refuse_call", {"session": self._sessions.id_of(session_key), "code": refusal.code})

    def reap(self) -> None:
        """Settle what has expired. Endings that Redis missed go first, or they would count as abandoned."""
        for call_id, ending in list(self._unsettled.items()):
            self._settle(call_id, ending)
            self._unsettled.pop(call_id, None)
        self._db.run("reap", {})

    def _settle(self, call_id: str, ending: Ending | None) -> None:
        if ending is None:
            self._db.run("settle", {"id": call_id})
            return
        calls = ending.tool_calls[:RECORDED_TOOL_CALLS]
        room = RECORDED_ARGS_CHARS // max(len(calls), 1)
        data = {
            "outcome": ending.outcome,
            "tool_calls": [recorded_call(call["name"], call["args"], room) for call in calls],
            "reply": clip(ending.reply, RECORDED_REPLY_CHARS),
        }
        costs = {
            "tokens": min(max(ending.tokens, 0), MOST),
            "t_generate_ms": round(ending.t_generate_ms, 1),
            "produced": ending.produced,
        }
        self._db.run("settle", {"id": call_id, "ending": costs}, event_data(data))
