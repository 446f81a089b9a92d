"""The roster and its keys."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from labhour_core.course.people import BASELINE_ID
from labhour_core.course.rehearsal import real
from labhour_core.errors import Refusal
from labhour_store.connection import Connection
from labhour_store.keys import digest, key, new_student_key
from labhour_store.ledger import Ledger
from labhour_store.refusals import refusal

_Keys = Mapping[str, str | None]
"""Each student's new key, or None for none."""


@dataclass(frozen=True)
class Student:
    id: str
    name: str
    email: str | None = None
    login: str | None = None
    identity: dict[str, str] = field(default_factory=dict)
    """The roster's own cells for this student, which an export writes back."""
    sections: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "sections", tuple(self.sections))  # JSON gives a list


class Holder(NamedTuple):
    """A student, and the digest of the key that was shown."""

    student: str
    key_digest: str


class Students:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger

    def holder(self, student_key: str) -> Holder:
        """Whose key this is, or `invalid_key`. The student has now connected."""
        return self.holder_of(digest(student_key))

    def holder_of(self, key_digest: str) -> Holder:
        student = self._db.run("identify", {"key": key_digest})
        if student is None:
            raise refusal("invalid_key")
        return Holder(student, key_digest)

    def key_digest(self, student_id: str) -> str:
        """Of the student's present key. Empty if they have none."""
        return str(self._redis.hget(key("key_of"), student_id) or "")

    def ids(self) -> list[str]:
        return list(self._redis.lrange(key("roll"), 0, -1))

    def all(self) -> list[Student]:
        return self.some(self.ids())

    def some(self, ids: Sequence[str]) -> list[Student]:
        texts = self._redis.hmget(key("students"), ids) if ids else []
        found = [Student(**json.loads(text)) for text in texts if text]
        return found + [Student(BASELINE_ID, "A baseline")] * (BASELINE_ID in ids)

    def get(self, student_id: str) -> Student:
        for student in self.some([student_id]):
            return student
        raise Refusal("unknown_student", f"No student has the id {student_id!r}. See the roster.", 404)

    def connected(self) -> set[str]:
        return set(self._redis.smembers(key("connected")))

    def with_keys(self) -> set[str]:
        return set(self._redis.hkeys(key("key_of")))

    def enrol(self, merge: Callable[[list[Student]], Sequence[Student]]) -> list[tuple[Student, str | None]]:
        """Save the students that `merge` makes of those enrolled, all or none. Each new one gets a key."""

        def attempt(change: Any) -> list[tuple[Student, str | None]]:
            enrolled = self.all()
            known = {student.id for student in enrolled}
            students = merge(enrolled)
            keys = {student.id: new_student_key() for student in students if student.id not in known}
            change.multi()
            for student in students:
                change.hset(key("students"), student.id, json.dumps(asdict(student)))
            for student_id, student_key in keys.items():
                change.rpush(key("roll"), student_id)
                self._give(change, student_id, student_key)
            if ids := real(student.id for student in students):
                self._ledger.note(change, "enrol", rows=len(ids), added=[one for one in ids if one in keys])
            return [(student, keys.get(student.id)) for student in students]

        return list(self._redis.transaction(attempt, key("students"), value_from_callable=True))

    def withdraw(self, student_id: str, reason: str) -> bool:
        """Take someone off the roster, unless they have any work, mark or partner. Gives whether it did."""
        for exercise in self._redis.lrange(key("exercises"), 0, -1):
            is_paired = self._redis.hexists(key("teams", exercise), student_id)
            if is_paired or self._ledger.trail_length(exercise, student_id):
                return False
        change = self._redis.pipeline()
        self._db.run("forget", {"student": student_id}, on=change)
        self._ledger.note(change, "withdraw", student=student_id, reason=reason)
        change.execute()
        return True

    def reissue(self, ids: Iterable[str], reason: str) -> dict[str, str]:
        """New keys. The old ones stop working, with their sessions and browser logins."""
        keys = {student_id: new_student_key() for student_id in ids}
        self._replace_keys(lambda: keys, "reissue", reason)
        return keys

    def reissue_unconnected(self, reason: str) -> dict[str, str]:
        """New keys for the real students who have one and have never used it."""

        def keys() -> dict[str, str | None]:
            waiting = self.with_keys() - self.connected()
            return {one: new_student_key() for one in real(self.ids()) if one in waiting}

        return {
            one: new
            for one, new in self._replace_keys(keys, "reissue", reason, key("connected")).items()
            if new
        }

    def revoke(self, student_id: str, reason: str) -> None:
        self._replace_keys(lambda: {student_id: None}, "revoke", reason)

    def _replace_keys(self, choose: Callable[[], _Keys], action: str, reason: str, *read: str) -> _Keys:
        """`read` are the Redis keys, beside `key_of`, on which the choice rests."""

        def attempt(change: Any) -> _Keys:
            keys, old = choose(), change.hgetall(key("key_of"))
            change.multi()
            for student_id, student_key in keys.items():
                change.hdel(key("keys"), old.get(student_id, ""))
                change.hdel(key("key_of"), student_id)
                if student_key:
                    self._give(change, student_id, student_key)
                self._ledger.note(change, action, student=student_id, reason=reason)
            return keys

        return dict(self._redis.transaction(attempt, key("key_of"), *read, value_from_callable=True))

    @staticmethod
    def _give(change: Any, student_id: str, student_key: str) -> None:
        change.hset(key("keys"), digest(student_key), student_id)
        change.hset(key("key_of"), student_id, digest(student_key))
