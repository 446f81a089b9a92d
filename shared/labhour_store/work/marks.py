"""What staff write in the gradebook by hand: overrides and comments."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from labhour_core.inputs.redaction import without_keys
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger


class Override(NamedTuple):
    exercise: str
    student: str
    score: float | None
    """None lets the verdicts count again."""
    reason: str
    at: int = 0
    """When it was written."""


class Comment(NamedTuple):
    exercise: str
    student: str
    text: str
    """Empty removes the comment."""


class Marks:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger

    def overrides(self, exercise: str) -> dict[str, Override]:
        found = self._redis.hgetall(key("overrides", exercise))
        return {student: Override(exercise, student, **json.loads(text)) for student, text in found.items()}

    def comments(self, exercise: str, students: list[str]) -> dict[str, str]:
        texts = self._redis.hmget(key("comments", exercise), students) if students else []
        return {student: text for student, text in zip(students, texts, strict=True) if text}

    def write(self, marks: Iterable[Override | Comment]) -> None:
        """All or none."""
        change, now = self._redis.pipeline(), self._db.now()
        for mark in marks:
            if isinstance(mark, Override):
                fields = {"score": mark.score, "reason": mark.reason}
                stored = "" if mark.score is None else json.dumps(fields | {"at": now})
                self._put(change, mark, "override", stored, fields)
            else:
                text = without_keys(mark.text)  # as the ledger has it
                self._put(change, mark, "comment", text, {"text": text})
        change.execute()

    def _put(self, change: Any, mark: Override | Comment, action: str, value: str, fields: Any) -> None:
        name = key(f"{action}s", mark.exercise)
        if value:
            change.hset(name, mark.student, value)
        else:
            change.hdel(name, mark.student)
        self._ledger.note(change, action, student=mark.student, exercise=mark.exercise, **fields)
