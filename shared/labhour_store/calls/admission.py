"""Admitting and settling model calls. The rules are in lua/admit.lua and the modules that it requires."""

import random
import secrets
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any, Literal, NamedTuple

from labhour_core.course.policy import MOST
from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_keys
from labhour_core.inputs.text import clip
from labhour_core.limits import (
    RECORDED_ARGS_CHARS,
    RECORDED_REPLY_CHARS,
    RECORDED_TOOL_CALLS,
)
from labhour_core.models.offer import LIVE, Kind, LiveModel, Offer, Rates, Usage
from labhour_store.calls.sessions import Sessions
from labhour_store.connection import Connection, StoreError, as_refusal
from labhour_store.keys import key
from labhour_store.ledger import event_data, recorded_call
from labhour_store.scripts import WAITER_LASTS_MS

Outcome = Literal["ok", "upstream_error", "timed_out", "disconnected", "truncated", "abandoned", "rejected"]
CallBlame = Literal["request", "upstream", "labhour"]

# A lease is abandoned only once it has been expired for this many reapings that Redis answered. So time
# for which Redis was away, or the machine stood still, is not held against a proxy with an ending to tell.
_PATIENT_REAPINGS = 4
LONGEST_HOLD_SECONDS = 60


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
    offer: Offer
    kind: Kind = "chat"
    """Embeddings have no output, and cost no turn."""
    caches_for_an_hour: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))


class Call(NamedTuple):
    id: str
    backend: Literal["fixture", "live"]
    model: LiveModel | None
    lab: str
    student: str
    exercise: str
    session: str
    episode: bool
    max_output_tokens: int
    timeout_seconds: int
    t_queue_ms: int
    record: bool
    """Its words are to be kept."""
    attempt: bool


class Failure(NamedTuple):
    """What upstream said when it failed."""

    status: int | None
    code: str
    lasting: bool = False
    """No retry will mend it, and the instructor must: a spent account, a bad key, a missing model."""


class Settlement(NamedTuple):
    outcome: Outcome
    usage: Usage
    t_generate_ms: float
    reply: str = ""
    tool_calls: Sequence[Mapping[str, Any]] = ()
    produced: bool = True
    """False where upstream failed and gave nothing: the allowance is then spared the turn."""
    spared: bool = False
    """labhour was at fault, so the session is spared the turn too, as it is for a lasting failure."""
    failure: Failure | None = None
    prompt_sha256: str = ""
    """Replaces the one that was asked with."""
    transcript: str | None = None
    blame: CallBlame | None = None
    """Whose doing it was, if it did not end well."""
    uncounted: bool = False
    """Upstream may bill for it, and has not said for how much."""


class Calls:
    def __init__(self, db: Connection, sessions: Sessions) -> None:
        self._db = db
        self._sessions = sessions
        self._untold: dict[str, Callable[[], object]] = {}
        """For each call that is over, how to tell Redis, until it is known to have heard."""
        self._reapings = deque([0] * _PATIENT_REAPINGS, _PATIENT_REAPINGS)
        self._offered = (Offer(), ["[]", "[]"])

    def screen(self, session_key: str, size: int) -> None:
        """Before a large request is read: refuse a bad key, and one who has sent too much this minute."""
        self._db.decide("screen", {"session": self._sessions.id_of(session_key), "bytes": size})

    def models(self, session_key: str, offer: Offer) -> list[LiveModel]:
        """The live models that this session may use. The first of each kind is what `live` gets."""
        given = {"session": self._sessions.id_of(session_key)}
        names = self._db.run("usable_models", given, self._offered_json(offer))
        return [model for name in names if (model := offer.get(name))]

    def admit(self, ask: Ask) -> Call:
        """Wait for the call's turn, or raise a refusal that the ledger has recorded."""
        return self._await(ask, partial(self.attempt, ask, again=False))

    def defer(self, ask: Ask, seconds: float) -> Call:
        """Upstream asked for a pause. Hold its whole queue, at no cost, and wait to be sent again."""

        def hold() -> Call | float:
            ms = round(min(max(seconds, 1), LONGEST_HOLD_SECONDS) * 1000)
            self._db.run("defer", {"id": ask.id, "ms": ms})
            return self.attempt(ask, again=True)

        return self._await(ask, hold)

    def _await(self, ask: Ask, begin: Callable[[], Call | float]) -> Call:
        try:
            answer = begin()
            while isinstance(answer, float):
                # Whoever frees the way wakes this waiter. Asking again meanwhile only keeps its lease alive.
                self._db.waiting.blpop([key("wake", ask.id)], answer)
                answer = self.attempt(ask, again=True)
        except Refusal:
            raise
        except BaseException:
            # The client left, or Redis is away and may yet admit the call. Neither is kept waiting for this.
            self._untold[ask.id] = partial(self._db.run, "withdraw", {"id": ask.id})
            self._db.send("withdraw", {"id": ask.id})
            raise
        return answer

    def attempt(self, ask: Ask, again: bool) -> Call | float:
        """The running call, or the seconds after which a waiter must ask again."""
        fixture = ask.model == "fixture" or ask.model.startswith("fixture:")
        least, most = (ask.min_output, ask.max_output) if ask.kind == "chat" else (0, 0)
        given = {
            "id": ask.id,
            "session": self._sessions.id_of(ask.key),
            "kind": ask.kind,
            "wants": "fixture" if fixture else "live" if ask.model == LIVE else "either",
            "model": clip(without_keys(ask.model), 100),
            "prompt_tokens": ask.prompt_tokens,
            "max_output": most and max(min(most, MOST), least),
            "min_output": least,
            "prompt_sha256": ask.prompt_sha256,
            "again": again,
        }
        answer = self._db.decide("admit", given, self._offered_json(ask.offer, ask.caches_for_an_hour))
        if "wait_ms" in answer:
            # At random, or those who came together would all ask together, and stall the calls that run.
            renewal = WAITER_LASTS_MS * random.uniform(0.3, 0.6)
            return float(min(answer["wait_ms"] + 10, renewal) / 1000)
        return Call(model=ask.offer.get(answer.pop("model", "")), **answer)

    def settle(self, call_id: str, ending: Settlement | None) -> None:
        """End a call, once. If Redis is away, `reap` tries again. With no ending, it is abandoned."""
        given = _settlement(call_id, ending) if ending else ({"id": call_id},)
        self._untold[call_id] = partial(self._db.run, "settle", *given)
        with suppress(StoreError):
            self._tell(call_id)

    def refuse(self, session_key: str, refusal: Refusal) -> None:
        """Count and record a refusal of the proxy's own. A bad key or a flood is raised in its place."""
        self._db.decide("refuse_call", {"session": self._sessions.id_of(session_key), "code": refusal.code})

    def reap(self) -> None:
        """Settle what has expired. Endings that Redis missed go first, or they would count as abandoned."""
        self.tell_untold()
        self._reapings.append(self._db.run("reap", {"up_to": self._reapings[0]}))

    def tell_untold(self) -> None:
        for call_id in list(self._untold):
            self._tell(call_id)

    def _tell(self, call_id: str) -> None:
        try:
            if tell := self._untold.get(call_id):
                tell()
        except StoreError as error:
            # A script's own error, which this logs, would only come again.
            if as_refusal(error).code != "internal_error":
                raise
        self._untold.pop(call_id, None)

    def _offered_json(self, offer: Offer, caches_for_an_hour: bool = False) -> str:
        known, texts = self._offered
        if known is not offer:
            texts = [
                compact([_offered(offer, model, hour) for model in offer.models]) for hour in (False, True)
            ]
            self._offered = (offer, texts)
        return texts[caches_for_an_hour]


def _offered(offer: Offer, model: LiveModel, caches_for_an_hour: bool) -> dict[str, Any]:
    """As lua/lib/models.lua takes it."""
    found: dict[str, Any] = {"name": model.name, "kind": model.kind, "upstream": model.upstream}
    if price := model.price:
        tiers = [_rates(tier, caches_for_an_hour) | {"above": tier.above} for tier in price.tiers]
        found["price"] = _rates(price, caches_for_an_hour) | ({"tiers": tiers} if tiers else {})
    return found | {"slots": offer.slots[model.upstream]}


def _rates(rates: Rates, caches_for_an_hour: bool) -> dict[str, Any]:
    """As lua/lib/budget.lua takes them. A dollar for a million tokens is 1,000 nanodollars for one."""
    dollars = {name: getattr(rates, name) for name in ("input", "cached_input", "cache_write")}
    dollars["dearest_input"] = max(*dollars.values(), rates.hours_write * caches_for_an_hour)
    dollars |= {"cache_write_1h": rates.hours_write, "output": rates.output}
    return {name: float(Decimal(str(rate)) * 1000) for name, rate in dollars.items()}


def _settlement(call_id: str, ending: Settlement) -> tuple[dict[str, Any], str]:
    calls = ending.tool_calls[:RECORDED_TOOL_CALLS]
    room = RECORDED_ARGS_CHARS // max(len(calls), 1)
    data: dict[str, Any] = {
        "outcome": ending.outcome,
        "tool_calls": [recorded_call(call["name"], call["args"], room) for call in calls],
        "reply": clip(ending.reply, RECORDED_REPLY_CHARS),
    }
    if ending.blame:
        data["blame"] = ending.blame
    if ending.transcript:
        data["transcript"] = ending.transcript
    costs: dict[str, Any] = {
        name: min(max(count or 0, 0), MOST) for name, count in ending.usage._asdict().items()
    }
    costs |= {
        "t_generate_ms": round(ending.t_generate_ms, 1),
        "produced": ending.produced,
        "uncounted": ending.uncounted,
        "client_left": ending.outcome == "disconnected",
        "blame": ending.blame or False,
        "spared": ending.spared or bool(ending.failure and ending.failure.lasting and not ending.produced),
    }
    if ending.prompt_sha256:
        costs["prompt_sha256"] = ending.prompt_sha256
    given = {"id": call_id, "ending": costs, "answered": ending.outcome == "ok"}
    if failure := ending.failure:
        code = clip(without_keys(failure.code), 100)
        data |= {
            "upstream_status": failure.status,
            "upstream_code": code,
            "upstream_lasting": failure.lasting,
        }
        if failure.lasting:
            given["trouble"] = {"status": failure.status, "code": code}
    return given, event_data(data)
