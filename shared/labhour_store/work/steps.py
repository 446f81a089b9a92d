"""One episode's steps in Redis: its session's events in the ledger, its faults and its ending."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_keys
from labhour_core.limits import RECORDED_RESULT_CHARS
from labhour_core.results.events import CallEvent, Event, RefusalEvent, ToolEvent
from labhour_core.results.verdict import Finding
from labhour_episodes.steps import (
    Asked,
    Ending,
    Executed,
    Fault,
    Position,
    Reply,
    Spent,
    Step,
    chained,
    interrupted,
)
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger, event_data, recorded_call

_SPENT = ("turns_exhausted", "token_budget_exhausted", "allowance_exhausted")
_OF_THE_UPSTREAM = {
    "upstream_error": "The model's server failed",
    "truncated": "The model's server broke off a reply",
    "timed_out": "The model did not answer in time",
}


class Replayed(NamedTuple):
    """The model calls of an earlier practice episode that count as this one's first."""

    session: str
    places: Sequence[int]


class RedisLedger:
    def __init__(self, db: Connection, ledger: Ledger, blobs: Blobs, session: str) -> None:
        self._db = db
        self._ledger = ledger
        self._blobs = blobs
        self._session = session
        self._name = key("episode", session)

    def position(self) -> Position:
        names = ("student", "head", "calls", "bytes", "ended_at", "fault:lab")
        student, head, calls, size, ended_at, lab_fault = self._db.redis.hmget(self._name, names)
        ended = bool(ended_at or not student)
        return Position(head or self._session, int(calls or 0), int(size or 0), ended, bool(lab_fault))

    def steps(self) -> list[Step]:
        fields = self._db.redis.hgetall(self._name)
        replayed = read_replayed(fields)
        return [*(self.replies_of(replayed) if replayed else ()), *self._own_steps(fields)]

    def replies_of(self, replayed: Replayed) -> list[Reply]:
        earlier = RedisLedger(self._db, self._ledger, self._blobs, replayed.session)
        steps = earlier._own_steps(self._db.redis.hgetall(earlier._name))
        replies, places = (step for step in steps if isinstance(step, Reply)), set(replayed.places)
        return [reply for place, reply in enumerate(replies) if place in places]

    def _own_steps(self, fields: Mapping[str, str]) -> list[Step]:
        span = int(fields["last"]) if "last" in fields else None, int(fields["first"])
        trail = self._ledger.trail(fields["exercise"], fields["student"], *span)
        events = (event for event in trail if event.session == self._session)
        placed = [(event.place, step) for event in events for step in self._steps_of(event)]
        placed += [_fault(text) for name, text in fields.items() if name.startswith("fault:")]
        ending = read_ending(fields)
        return [step for _, step in sorted(placed, key=lambda pair: pair[0])] + ([ending] if ending else [])

    def _steps_of(self, event: Event) -> Iterator[Step]:
        match event:
            case ToolEvent():
                yield self.whole_call(event)
            case RefusalEvent():
                yield from (Spent(code) for code in event.codes if code in _SPENT)
            case CallEvent():
                if failure := _failure(event):
                    yield interrupted(failure)
                asked = tuple(Asked(wish.name, wish.args) for wish in event.tool_calls)
                dollars = event.dollars if event.backend == "live" else 0
                yield Reply(event.reply, asked, event.tokens, event.session_turn, dollars)

    def whole_call(self, event: ToolEvent) -> Executed:
        if event.call_sha256 is None:
            return Executed(event.name, event.args, event.status, event.result)
        whole = json.loads(self._blobs.get(event.call_sha256))
        return Executed(event.name, whole["args"], event.status, whole["result"])

    def add_call(self, after: Position, call: Executed, ms: float) -> bool:
        whole = compact({"args": call.args, "result": call.result})
        shown = recorded_call(call.name, call.args) | {"status": call.status, "t_execute_ms": ms}
        given: dict[str, Any] = {"session": self._session, "done": after.calls, "bytes": len(whole)}
        # A replay needs them exactly, so what the ledger would cut or blank goes to a blob.
        if len(whole) > RECORDED_RESULT_CHARS or without_keys(whole) != whole:
            given["blob"] = shown["call_sha256"] = self._blobs.write(whole.encode())
        else:
            shown["result"] = call.result
        given["head"] = chained(after.head, call)
        return bool(self._db.run("record_episode_call", given, event_data(shown)))

    def add_fault(self, fault: Fault) -> None:
        told = {"blame": fault.blame, "code": fault.cause.code, "message": fault.cause.message}
        self._db.run("record_fault", {"session": self._session, **told})

    def tell_staff(self, detail: str) -> None:
        exercise, task = self._db.redis.hmget(self._name, "exercise", "task")
        if exercise:
            self._db.redis.set(key("fault", exercise), without_keys(compact([task, self._session, detail])))

    def end(self, ending: Ending) -> None:
        self._db.run("end_episode", {"session": self._session}, without_keys(compact(ending)))


def read_replayed(fields: Mapping[str, str]) -> Replayed | None:
    return Replayed(*json.loads(fields["replayed"])) if "replayed" in fields else None


def read_ending(fields: Mapping[str, str]) -> Ending | None:
    if "end" not in fields:
        return None
    answer, cause, blame, stderr = json.loads(fields["end"])
    return Ending(answer, Finding(*cause) if cause else None, blame, stderr)


def _fault(text: str) -> tuple[tuple[int, ...], Step]:
    ms, sequence, data = text.split(" ", 2)
    told = json.loads(data)
    return (int(ms), int(sequence)), Fault(told["blame"], Finding(told["code"], "", told["message"]))


def _failure(call: CallEvent) -> str | None:
    """Of ours. The tool server records the scripted model's, since only it can tell whose they are."""
    if call.outcome == "abandoned":
        return "The proxy lost a call"
    return _OF_THE_UPSTREAM.get(call.outcome) if call.backend == "live" and call.blame != "request" else None
