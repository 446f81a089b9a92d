"""Packets and their verdicts."""

import json
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.results.events import Event, InstructorEvent, SubmissionEvent
from labhour_core.results.grades import score_of
from labhour_core.results.verdict import Finding
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.records.ledger import Ledger
from labhour_store.work.grading import Grading


class Submission(NamedTuple):
    id: str
    student: str
    exercise: str
    submitted_at: int
    packet_sha256: str
    pending: bool
    """It waits for a grading: its first, or another."""
    summary: Mapping[str, Any]
    """The verdict that stands: its score, reasons, evidence, failed_gates and hashes. Empty at first."""
    regrade_error: Finding | None = None
    """Why the latest regrade gave no verdict, so that the earlier one stands."""
    ran_on: str | None = None
    """Of an attempt: `laptop` or `server`. Only the server's has a packet."""

    @property
    def score(self) -> float | None:
        return score_of(self.summary)

    @property
    def verdict(self) -> str | None:
        return self.summary.get("verdict")


def _submission(submission_id: str, fields: Mapping[str, str]) -> Submission:
    return Submission(
        submission_id,
        fields["student"],
        fields["exercise"],
        int(fields["submitted_at"]),
        fields["packet_sha256"],
        "pending" in fields,
        json.loads(fields.get("summary", "{}")),
        Finding(**json.loads(fields["regrade_error"])) if "regrade_error" in fields else None,
        fields.get("ran_on"),
    )


class Submissions:
    def __init__(self, db: Connection, ledger: Ledger, grading: Grading, blobs: Blobs) -> None:
        self._blobs = blobs
        self._db = db
        self._redis = db.redis
        self._ledger = ledger
        self._grading = grading

    def submit(self, exercise: str, student: str, packet: bytes) -> str:
        """The new submission's id."""
        submission_id = secrets.token_hex(8)
        given = {"id": submission_id, "student": student, "exercise": exercise, "bytes": len(packet)}
        self._db.decide("submit", given)
        if self._db.decide("submit", given | {"packet_sha256": self._blobs.write(packet)}):
            self._grading.enqueue(student)
        return submission_id

    def get(self, submission_id: str) -> Submission:
        for submission in self.some([submission_id]):
            return submission
        raise unknown_submission()

    def wait(self, submission_id: str, seconds: float) -> None:
        """Until it is graded, or for so long."""
        deadline, pause = time.monotonic() + seconds, 0.02
        while (
            self._redis.hexists(key("submission", submission_id), "pending") and time.monotonic() < deadline
        ):
            time.sleep(pause)
            pause = min(pause * 1.3, 1)

    def some(self, ids: Sequence[str]) -> list[Submission]:
        batch = self._redis.pipeline(transaction=False)
        for submission_id in ids:
            batch.hgetall(key("submission", submission_id))
        return [_submission(one, fields) for one, fields in zip(ids, batch.execute(), strict=True) if fields]

    def of(self, exercise: str, students: Sequence[str]) -> list[Submission]:
        """Oldest first."""
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.lrange(key("submissions", exercise, student), 0, -1)
        found = self.some([one for ids in batch.execute() for one in ids])
        return sorted(found, key=lambda submission: submission.submitted_at)

    def gradings(self, submission_id: str, first: int = 0) -> list[tuple[int, dict[str, Any]]]:
        """When each verdict was given, and the verdict. The last is the one that stands."""
        rows = [row.split(" ", 1) for row in self._redis.lrange(key("gradings", submission_id), first, -1)]
        return [(int(at), json.loads(verdict)) for at, verdict in rows]

    def evidence(self, submission: Submission) -> list[Event]:
        """What the team had done by then, so that a regrade sees what the first grading saw."""
        place = self._place(submission)
        events = self._ledger.of_team(submission.exercise, self._team_at(submission, place))
        return [event for event in events if event.place < place]

    def team(self, submission: Submission) -> list[str]:
        """The student's team at the time of the submission, whatever it is now."""
        return self._team_at(submission, self._place(submission))

    def _place(self, submission: Submission) -> tuple[int, ...]:
        own = self._ledger.trail_backwards(submission.exercise, submission.student)
        return next(e.place for e in own if isinstance(e, SubmissionEvent) and e.submission == submission.id)

    def _team_at(self, submission: Submission, place: tuple[int, ...]) -> list[str]:
        team = [submission.student]
        for event in self._ledger.trail(submission.exercise, ""):
            if isinstance(event, InstructorEvent) and event.action == "pair" and event.place < place:
                for formed in event.details["teams"]:
                    left = [one for one in team if one not in formed]
                    team = formed if submission.student in formed else left
        return team

    def packet(self, sha256: str) -> bytes:
        return self._blobs.get(sha256)

    def regrade(self, exercise: str, ids: Sequence[str], reason: str, *, rerun: bool = False) -> None:
        change = self._redis.pipeline()
        self._db.run("regrade", {"ids": ids}, on=change)
        self._ledger.note(
            change, "rerun" if rerun else "regrade", exercise=exercise, submissions=len(ids), reason=reason
        )
        change.execute()


def unknown_submission() -> Refusal:
    return Refusal("unknown_submission", "There is no such submission.", 404)
