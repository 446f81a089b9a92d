"""The digests by which copies are told, for each graded submission."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.work.submissions import Submission


class Digested(NamedTuple):
    student: str
    submission: str
    team: list[str]
    """At the time of the submission."""
    digests: dict[str, str]
    """By path."""


class Copies:
    def __init__(self, db: Connection) -> None:
        self._redis = db.redis

    def keep(self, submission: Submission, team: Sequence[str], digests: Mapping[str, str]) -> None:
        name = key("digests", submission.exercise, submission.student)
        if digests:
            self._redis.hset(name, submission.id, compact([team, digests]))
        else:
            self._redis.hdel(name, submission.id)

    def forget_partner(self, exercise: str, students: Sequence[str], partner: str) -> None:
        for one in self.of(exercise, students):
            if partner in one.team:
                team = [member for member in one.team if member != partner]
                self._redis.hset(
                    key("digests", exercise, one.student), one.submission, compact([team, one.digests])
                )

    def of(self, exercise: str, students: Sequence[str]) -> list[Digested]:
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.hgetall(key("digests", exercise, student))
        return [
            Digested(student, submission, *json.loads(text))
            for student, found in zip(students, batch.execute(), strict=True)
            for submission, text in found.items()
        ]
