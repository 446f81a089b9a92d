"""What the gradebook needs of an exercise's submissions, read for many students at once."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from labhour_core.course.lateness import Window
from labhour_store.connection import Connection

# Redis does nothing else while a script runs.
_BATCH = 200


class Result(NamedTuple):
    submitted_at: int
    submission: str
    author: str
    verdict: str | None
    """None before the first grading."""
    score: float | None
    evidence: str | None
    failed_gates: Iterable[str] | None
    closes_at: int
    """That of the earlier team that handed it in, or 0."""


class Record(NamedTuple):
    student: str
    window: Window
    results: list[Result]
    """The student's and their partners', now and earlier, oldest first."""

    def days_late(self, result: Result) -> int:
        own = self.window.closes_at
        return Window(None, own and max(own, result.closes_at)).days_late(result.submitted_at)


class Results:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def of(self, exercise: str, students: Sequence[str]) -> Iterator[Record]:
        for first in range(0, len(students), _BATCH):
            batch = students[first : first + _BATCH]
            found = self._db.decide("read_results", {"exercise": exercise, "students": batch})
            for student, (closes_at, rows) in zip(batch, found, strict=True):
                results = list(map(Result._make, sorted(rows, key=itemgetter(0))))
                yield Record(student, Window(None, closes_at), results)
