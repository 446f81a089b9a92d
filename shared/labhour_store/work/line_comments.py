"""What staff write beside the lines of an upload's files. The one who handed the upload in holds it."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from labhour_core.inputs.redaction import without_keys
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger


class Place(NamedTuple):
    path: str
    cell: int
    """In a notebook, from 1. Elsewhere 0."""
    line: int


class LineComment(NamedTuple):
    upload: str
    path: str
    cell: int
    line: int
    text: str
    """Empty removes the comment."""
    marker: str

    @property
    def place(self) -> Place:
        return Place(self.path, self.cell, self.line)


class LineComments:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._redis = db.redis
        self._ledger = ledger

    def of(self, exercise: str, holders: Sequence[str]) -> list[LineComment]:
        stored = self._redis.hmget(key("line_comments", exercise), holders)
        return [LineComment(**fields) for text in stored for fields in json.loads(text or "[]")]

    def decide(self, exercise: str, holder: str, make: Callable[[], LineComment]) -> None:
        """One transaction: `make` is called again if the exercise or its comments change meanwhile."""
        name = key("line_comments", exercise)

        def attempt(change: Any) -> None:
            new = make()
            new = new._replace(text=without_keys(new.text))  # as the ledger has it
            held = [
                one
                for one in self.of(exercise, [holder])
                if (one.upload, one.place) != (new.upload, new.place)
            ]
            change.multi()
            if stored := [one._asdict() for one in (*held, new) if one.text]:
                change.hset(name, holder, json.dumps(stored))
            else:
                change.hdel(name, holder)
            self._ledger.note(change, "line_comment", student=holder, exercise=exercise, **new._asdict())

        self._redis.transaction(attempt, name, key("roll"), key("exercise", exercise))
