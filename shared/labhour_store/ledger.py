"""Writing and reading the class's append-only record."""

import heapq
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from labhour_core.course.people import STACK_ID
from labhour_core.course.rehearsal import is_simulated
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_keys
from labhour_core.inputs.text import clip
from labhour_core.limits import RECORDED_ARGS_CHARS
from labhour_core.results.events import Event, read_event
from labhour_store.connection import Connection
from labhour_store.keys import key

Entry = tuple[str, Mapping[str, str]]

_BATCH = 500
_FEW = 25
_order = attrgetter("place")
_actor = ContextVar("actor", default=STACK_ID)


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    """Whose id is the `by` of the changes made meanwhile, in this thread or greenlet."""
    token = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(token)


def iso(ms: int) -> str:
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def event_data(fields: Mapping[str, Any]) -> str:
    return without_keys(compact(fields))


def recorded_call(name: str, args: Any, room: int = RECORDED_ARGS_CHARS) -> dict[str, Any]:
    """A tool call as the ledger keeps it. Arguments that are too long become the start of their text."""
    text = compact(args)
    kept = {"args": args} if len(text) <= room else {"args": clip(text, room), "clipped": True}
    return {"name": clip(name, 200), **kept}


def _event(entry_id: str, fields: Mapping[str, str]) -> Event:
    event = {
        "kind": fields["kind"],
        "at": iso(int(entry_id.partition("-")[0])),
        "student": fields["student"] or None,
        "exercise": fields["exercise"] or None,
        **({"session": fields["session"]} if fields["session"] else {}),
        **json.loads(fields["data"]),
        **dict(sorted(json.loads(fields["more"]).items())),
        "id": entry_id,
    }
    if is_simulated(fields["student"]) or is_simulated(fields["exercise"]):
        event["simulated"] = True
    return read_event(event)


class Ledger:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def note(
        self, change: Any, action: str, /, *, student: str = "", exercise: str = "", **fields: Any
    ) -> None:
        """Add an `instructor` event to the transaction that makes the change."""
        who = {"kind": "instructor", "student": student, "exercise": exercise}
        self._db.run("record", who, event_data({"by": _actor.get(), "action": action, **fields}), on=change)

    def events(self, student: str | None = None, exercise: str | None = None) -> Iterator[Event]:
        """Oldest first, up to now, in flat memory. Repeats still being counted are stored first."""
        self.flush()
        if student is not None:
            exercises = [exercise] if exercise else ["", *self._db.redis.lrange(key("exercises"), 0, -1)]
            return heapq.merge(*(self.trail(one, student) for one in exercises), key=_order)
        entries = self.entries(self.last_id())
        return (_event(*entry) for entry in entries if exercise in (None, entry[1]["exercise"]))

    def flush(self) -> None:
        self._db.run("flush_floods", {})

    def of_team(self, exercise: str, students: Sequence[str]) -> list[Event]:
        return list(heapq.merge(*(self.trail(exercise, student) for student in students), key=_order))

    def trail_length(self, exercise: str, student: str) -> int:
        return int(self._db.redis.llen(key("trail", exercise, student)))

    def trail(
        self, exercise: str, student: str, length: int | None = None, start: int = 0
    ) -> Iterator[Event]:
        """One student's events in one exercise, or the first `length` of them, less the first `start`."""
        if length is None:
            length = self._db.redis.llen(key("trail", exercise, student))
        for first in range(start, length, _BATCH):
            span = {"exercise": exercise, "student": student, "first": first}
            for entry_id, flat in self._db.run(
                "read_trail", span | {"last": min(first + _BATCH, length) - 1}
            ):
                if flat:
                    yield _event(entry_id, dict(zip(flat[::2], flat[1::2], strict=True)))

    def trail_backwards(self, exercise: str, student: str) -> Iterator[Event]:
        """Newest first, a few at a time, for finding what is most likely recent."""
        for end in range(self.trail_length(exercise, student), 0, -_FEW):
            yield from reversed(list(self.trail(exercise, student, end, max(end - _FEW, 0))))

    def last_id(self) -> str:
        newest = self._db.redis.xrevrange(key("ledger"), count=1)
        return str(newest[0][0]) if newest else "0-1"

    def entries(self, last_id: str) -> Iterator[Entry]:
        start = "-"
        while batch := self._db.redis.xrange(key("ledger"), start, last_id, count=_BATCH):
            yield from batch
            start = f"({batch[-1][0]}"
