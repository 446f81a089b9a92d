"""What staff write in the gradebook by hand: marks for items, overrides and comments."""

import json
from collections.abc import Callable, Iterable, Sequence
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


class Mark(NamedTuple):
    """For one item of one upload, and so for everyone whose grade rests on that upload."""

    exercise: str
    student: str
    """Who holds it: the one who handed the upload in. With no upload, each of the team holds a copy."""
    upload: str
    """Empty where the team has handed in no files."""
    item: str
    points: float | None
    """None is no mark."""
    out_of: float
    """What the item was worth then."""
    comment: str
    marker: str
    flagged: bool = False
    """Its marker asks for a second look."""
    at: int = 0


RECORDED = Mark._fields[2:-1]
"""What a `mark` event has of it."""
Written = Mark | Override | Comment


def _read(exercise: str, holder: str, stored: str | None) -> list[Mark]:
    return [Mark(exercise, holder, **fields) for fields in json.loads(stored or "[]")]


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

    def given(self, exercise: str, holders: Sequence[str] | None = None) -> dict[str, list[Mark]]:
        """By who holds them, oldest first. Those of items that the rubric no longer has are among them."""
        name = key("marks", exercise)
        if holders is None:
            stored = self._redis.hgetall(name)
        else:
            stored = dict(zip(holders, self._redis.hmget(name, holders) if holders else [], strict=True))
        return {holder: _read(exercise, holder, text) for holder, text in stored.items() if text}

    def has_any(self, exercise: str) -> bool:
        """A mark or an override."""
        return bool(self._redis.exists(key("marks", exercise), key("overrides", exercise)))

    def write(self, marks: Iterable[Override | Comment]) -> None:
        """All or none."""
        change = self._redis.pipeline()
        self.add_to(change, list(marks))
        change.execute()

    def decide(self, exercises: Sequence[str], make: Callable[[], Sequence[Written]]) -> None:
        """One transaction: `make` is called again if these exercises or their marks change meanwhile."""

        def attempt(change: Any) -> None:
            marks = make()
            change.multi()
            self.add_to(change, marks)

        watched = [key(family, one) for one in exercises for family in ("marks", "exercise")]
        self._redis.transaction(attempt, key("roll"), *watched)

    def add_to(self, change: Any, marks: Sequence[Written]) -> None:
        """Where there is a Mark among them, the transaction watches its exercise's."""
        now, held = self._db.now(), dict[tuple[str, str], list[Mark]]()
        for mark in marks:
            if isinstance(mark, Mark):
                self._put_mark(
                    change, mark._replace(comment=without_keys(mark.comment), at=mark.at or now), held
                )
            elif isinstance(mark, Override):
                fields = {"score": mark.score, "reason": mark.reason}
                stored = "" if mark.score is None else json.dumps(fields | {"at": now})
                self._put(change, mark, "override", stored, fields)
            else:
                text = without_keys(mark.text)  # as the ledger has it
                self._put(change, mark, "comment", text, {"text": text})

    def _put_mark(self, change: Any, mark: Mark, held: dict[tuple[str, str], list[Mark]]) -> None:
        exercise, holder = whose = mark.exercise, mark.student
        before = held.get(whose) or self.given(exercise, [holder]).get(holder, [])
        held[whose] = [*(one for one in before if (one.upload, one.item) != (mark.upload, mark.item)), mark]
        stored = [{name: getattr(one, name) for name in (*RECORDED, "at")} for one in held[whose]]
        change.hset(key("marks", exercise), holder, json.dumps(stored))
        fields = {name: getattr(mark, name) for name in RECORDED}
        self._ledger.note(change, "mark", student=holder, exercise=exercise, **fields)

    def _put(self, change: Any, mark: Override | Comment, action: str, value: str, fields: Any) -> None:
        name = key(f"{action}s", mark.exercise)
        if value:
            change.hset(name, mark.student, value)
        else:
            change.hdel(name, mark.student)
        self._ledger.note(change, action, student=mark.student, exercise=mark.exercise, **fields)
