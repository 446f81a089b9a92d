"""The one filter between the store and a student. The console gives a student's requests no other store.

It keeps back all of a hidden task, staff's reasons, and what staff have not released.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from labhour_core.results.events import Event, InstructorEvent, SubmissionEvent, VerdictEvent
from labhour_core.results.grades import Grade, unexplained
from labhour_episodes.attempt import Attempt
from labhour_store.calls.sessions import Sessions
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger
from labhour_store.work.appeals import Appeals, Said
from labhour_store.work.attempts import Attempts
from labhour_store.work.episodes import Episodes, LabFailure, StoredEpisode
from labhour_store.work.exercises import Exercises
from labhour_store.work.line_comments import LineComment, LineComments
from labhour_store.work.marks import Mark, Marks, Override
from labhour_store.work.results import Record, Results, Upload
from labhour_store.work.submissions import Submission, Submissions, is_final


class Secrets:
    def __init__(self, db: Connection, exercises: Exercises) -> None:
        self._redis = db.redis
        self._exercises = exercises

    def is_hidden(self, session: str) -> bool:
        return bool(self._redis.hexists(key("session", session), "hidden"))

    def is_held(self, exercise: str) -> bool:
        found = self._exercises.find(exercise)
        return found is None or found.is_held


class ShownLedger(Ledger):
    secrets: Secrets

    def events(self, student: str | None = None, exercise: str | None = None) -> Iterator[Event]:
        return self._shown(super().events(student, exercise))

    def trail(
        self, exercise: str, student: str, length: int | None = None, start: int = 0
    ) -> Iterator[Event]:
        return self._shown(super().trail(exercise, student, length, start))

    def _shown(self, events: Iterator[Event]) -> Iterator[Event]:
        is_hidden, is_held = cache(self.secrets.is_hidden), cache(self.secrets.is_held)
        for event in events:
            if isinstance(event, InstructorEvent) and event.action in ("mark", "line_comment"):
                continue  # It may be a draft, and it names its marker.
            if not (event.session and is_hidden(event.session)) and not _awaits_release(event, is_held):
                yield _without_reason(event) if isinstance(event, InstructorEvent) else event


def _awaits_release(event: Event, is_held: Callable[[str], bool]) -> bool:
    marks = isinstance(event, InstructorEvent) and event.action in ("override", "comment", "answer")
    final = isinstance(event, SubmissionEvent | VerdictEvent) and is_final(event.submission)
    return (marks or final) and is_held(event.exercise or "")


def _without_reason(event: Event) -> Event:
    return type(event).model_validate(
        {name: one for name, one in event.to_json().items() if name != "reason"}
    )


class ShownSessions(Sessions):
    secrets: Secrets

    def owner(self, session_id: str) -> tuple[str, str] | None:
        return None if self.secrets.is_hidden(session_id) else super().owner(session_id)

    def of(self, exercise: str, student: str, newest: int = 0) -> list[str]:
        ids, batch = super().of(exercise, student), self._db.redis.pipeline(transaction=False)
        for session in ids:
            batch.hexists(key("session", session), "hidden")
        return [one for one, hidden in zip(ids, batch.execute(), strict=True) if not hidden][-newest:]

    def beginning_with(self, prefix: str, exercise: str, students: Sequence[str]) -> list[str]:
        found = super().beginning_with(prefix, exercise, students)
        return [session for session in found if not self.secrets.is_hidden(session)]


class ShownEpisodes(Episodes):
    def find(self, session_id: str) -> StoredEpisode | None:
        found = super().find(session_id)
        return None if found and found.hidden else found

    def latest_failure(self, exercise: str) -> LabFailure | None:
        return None


class ShownAttempts(Attempts):
    def get(self, attempt_id: str) -> Attempt:
        found = super().get(attempt_id)
        runs = tuple(replace(run, task="", session="", seed=0) for run in found.runs)
        return replace(found, runs=runs, grade=None, regrade_error=None, preview=None)


class ShownSubmissions(Submissions):
    secrets: Secrets

    def some(self, ids: Sequence[str]) -> list[Submission]:
        is_held = cache(self.secrets.is_held)
        return [
            _shown(one) for one in super().some(ids) if not (one.purpose == "final" and is_held(one.exercise))
        ]

    def gradings(self, submission_id: str, first: int = 0) -> list[tuple[int, Grade]]:
        has_hidden, found = self.get(submission_id).has_hidden, super().gradings(submission_id, first)
        return [(at, grade.without_hidden() if has_hidden else grade) for at, grade in found]


def _shown(submission: Submission) -> Submission:
    error = submission.regrade_error
    return submission._replace(
        preview=None, regrade_error=unexplained(error) if error and submission.has_hidden else error
    )


class ShownResults(Results):
    secrets: Secrets

    def of(self, exercise: str, students: Sequence[str]) -> Iterator[Record]:
        found = super().of(exercise, students)
        return map(_without_finals, found) if self.secrets.is_held(exercise) else found


def _without_finals(record: Record) -> Record:
    results = [
        one._replace(upload=one.upload and Upload(one.upload.public_score, one.upload.is_kept))
        for one in record.results
    ]
    return record._replace(results=results)


class ShownLineComments(LineComments):
    secrets: Secrets

    def of(self, exercise: str, holders: Sequence[str]) -> list[LineComment]:
        found = [] if self.secrets.is_held(exercise) else super().of(exercise, holders)
        return [one._replace(marker="") for one in found]


class ShownMarks(Marks):
    secrets: Secrets

    def overrides(self, exercise: str) -> dict[str, Override]:
        found = {} if self.secrets.is_held(exercise) else super().overrides(exercise)
        return {student: one._replace(reason="") for student, one in found.items()}

    def comments(self, exercise: str, students: list[str]) -> dict[str, str]:
        return {} if self.secrets.is_held(exercise) else super().comments(exercise, students)

    def given(self, exercise: str, holders: Sequence[str] | None = None) -> dict[str, list[Mark]]:
        found = {} if self.secrets.is_held(exercise) else super().given(exercise, holders)
        return {
            holder: [one._replace(marker="", flagged=False) for one in marks]
            for holder, marks in found.items()
        }


class ShownAppeals(Appeals):
    secrets: Secrets

    def of(self, exercise: str) -> dict[str, list[Said]]:
        return {}

    def thread(self, exercise: str, student: str) -> list[Said]:
        is_held = self.secrets.is_held(exercise)
        return [one for one in super().thread(exercise, student) if one.state == "open" or not is_held]
