"""What the gradebook needs of an exercise's submissions, read for many students at once."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from labhour_core.course.lateness import Window
from labhour_store.connection import Connection
from labhour_store.keys import key

# Redis does nothing else while a script runs.
_BATCH = 200


class Upload(NamedTuple):
    """Of files that were handed to the server, in a lab with hidden tasks or items."""

    public_score: float | None
    is_kept: bool = False
    """It was stored, and not run."""
    has_final: bool = False
    final_verdict: str | None = None
    final_score: float | None = None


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
    upload: Upload | None = None


class Record(NamedTuple):
    student: str
    window: Window
    results: list[Result]
    """The student's and their partners', now and earlier, oldest first."""
    chosen: str | None = None
    """The upload that the team named."""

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
            for student, (closes_at, chosen, rows) in zip(batch, found, strict=True):
                for row in rows:
                    row[-1] = row[-1] and Upload(*row[-1])
                results = list(map(Result._make, sorted(rows, key=itemgetter(0))))
                yield Record(student, Window(None, closes_at), results, chosen)

    def choose(self, exercise: str, student: str, upload: str) -> None:
        self._db.run("choose", {"exercise": exercise, "student": student, "submission": upload})

    def baselines(self, exercise: str) -> dict[str, str]:
        """The submission of each name."""
        return dict(self._db.redis.hgetall(key("baselines", exercise)))

    def name_baseline(self, exercise: str, name: str, submission: str) -> None:
        self._db.redis.hset(key("baselines", exercise), name, submission)
