"""Reading what was handed in, packets and attempts alike, and its grades. attempts.py writes them."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, cast

from labhour_core.errors import Refusal
from labhour_core.labs.packets import Files
from labhour_core.results.events import Event, InstructorEvent, SubmissionEvent
from labhour_core.results.grades import Figures, Grade, RanOn
from labhour_core.results.verdict import Finding
from labhour_episodes.attempt import Purpose
from labhour_store.blobs import packets
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger

_FINAL = "final-"


def final_id(upload: str) -> str:
    return _FINAL + upload


def is_final(submission_id: str) -> bool:
    return submission_id.startswith(_FINAL)


class Submission(NamedTuple):
    id: str
    student: str
    exercise: str
    submitted_at: int
    packet_sha256: str
    pending: bool
    """It waits for a grading: its first, or another."""
    grade: Grade | None
    """The one that stands, in brief."""
    regrade_error: Finding | None = None
    """Why the latest regrade gave no verdict, so that the earlier one stands."""
    ran_on: RanOn | None = None
    """Of an attempt. Only the server's has a packet."""
    purpose: Purpose = "grade"
    has_hidden: bool = False
    figures: Figures | None = None
    previewing: bool = False
    preview: Grade | None = None
    """What the latest dry run of a regrade gave."""

    @property
    def upload(self) -> str:
        """The id of what the student handed in, of which this may be the final run."""
        return self.id.removeprefix(_FINAL)

    @property
    def score(self) -> float | None:
        return self.grade.score if self.grade else None

    @property
    def verdict(self) -> str | None:
        return self.grade.verdict if self.grade else None


def read_submission(submission_id: str, fields: Mapping[str, str]) -> Submission:
    return Submission(
        submission_id,
        fields["student"],
        fields["exercise"],
        int(fields["submitted_at"]),
        fields["packet_sha256"],
        "pending" in fields,
        Grade.from_json(json.loads(fields["summary"])) if "summary" in fields else None,
        Finding.from_json(json.loads(fields["regrade_error"])) if "regrade_error" in fields else None,
        cast(RanOn | None, fields.get("ran_on")),
        cast(Purpose, fields.get("purpose", "grade")),
        "hidden" in fields,
        Figures(*figures) if (figures := json.loads(fields.get("figures", "null"))) else None,
        "previewing" in fields,
        Grade.from_json(json.loads(fields["preview"])) if "preview" in fields else None,
    )


class Submissions:
    def __init__(self, db: Connection, ledger: Ledger, blobs: Blobs) -> None:
        self._blobs = blobs
        self._redis = db.redis
        self._ledger = ledger

    def get(self, submission_id: str) -> Submission:
        for submission in self.some([submission_id]):
            return submission
        raise unknown_submission()

    def credited(self, exercise: str, team: Sequence[str]) -> list[Submission]:
        """All that counts for a student: their team's, and what its members have from earlier teams."""
        kept = [one for member in team for one in self._redis.hkeys(key("credits", exercise, member))]
        found = {one.id: one for one in (*self.of(exercise, team), *self.some([*kept, *map(final_id, kept)]))}
        return sorted(found.values(), key=lambda submission: submission.submitted_at)

    def holders(self, exercise: str, students: Sequence[str], ids: Collection[str]) -> list[str]:
        """Those of the students who have any of these submissions from an earlier team."""
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.hkeys(key("credits", exercise, student))
        return [one for one, kept in zip(students, batch.execute(), strict=True) if set(kept) & set(ids)]

    def drop_credits(self, exercise: str, students: Sequence[str], ids: Collection[str]) -> None:
        for student in students if ids else ():
            self._redis.hdel(key("credits", exercise, student), *ids)

    def lost_a_partner(self, submission: Submission) -> bool:
        """Whether the events of someone on its team may have been erased since. Whose were is not kept."""
        later = (e for e in self._ledger.trail("", "") if e.at_ms >= submission.submitted_at)
        pairings = (e for e in self._ledger.trail(submission.exercise, "") if _is(e, "pair"))
        return any(_is(event, "erase") for event in later) and any(
            submission.student in team for event in pairings for team in (event.model_extra or {})["teams"]
        )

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
        return [
            read_submission(one, fields) for one, fields in zip(ids, batch.execute(), strict=True) if fields
        ]

    def of(self, exercise: str, students: Sequence[str]) -> list[Submission]:
        """Oldest first."""
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.lrange(key("submissions", exercise, student), 0, -1)
        found = self.some([one for ids in batch.execute() for one in ids])
        return sorted(found, key=lambda submission: submission.submitted_at)

    def gradings(self, submission_id: str, first: int = 0) -> list[tuple[int, Grade]]:
        """When each verdict was given, and the verdict. The last is the one that stands."""
        rows = [row.split(" ", 1) for row in self._redis.lrange(key("gradings", submission_id), first, -1)]
        return [(int(at), Grade.from_json(json.loads(verdict))) for at, verdict in rows]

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

    def packet(self, of: packets.Handed) -> bytes:
        """The zip that its `packet_sha256` names."""
        return packets.read_zip(self._blobs, of.packet_sha256, self._parts(of))

    def files(self, of: packets.Handed) -> Files:
        return packets.read_files(self._blobs, of.packet_sha256, self._parts(of))

    def file(self, of: packets.Handed, path: str) -> bytes | None:
        return packets.read_file(self._blobs, of.packet_sha256, self._parts(of), path)

    def digests(self, of: packets.Handed) -> dict[str, str]:
        """Each file's SHA-256, by its path."""
        return packets.read_digests(self._blobs, of.packet_sha256, self._parts(of))

    def _parts(self, of: packets.Handed) -> str | None:
        return self._redis.hget(key("packets", of.exercise, of.student), of.packet_sha256) or None


def _is(event: Event, action: str) -> bool:
    return isinstance(event, InstructorEvent) and event.action == action


def unknown_submission() -> Refusal:
    return Refusal("unknown_submission", "There is no such submission.", 404)
