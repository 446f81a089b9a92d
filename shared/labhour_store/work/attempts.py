"""Attempts: graded sets of episodes. Each is a submission, with the same id."""

import json
import random
import secrets
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.limits import EPISODE_TRIES
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.records.ledger import Ledger
from labhour_store.work.episodes import Draw
from labhour_store.work.grading import Grading

RanOn = Literal["laptop", "server"]


class Slot(NamedTuple):
    """One of an attempt's episodes, over all its tries."""

    number: int
    draw: Draw
    session: str | None
    """Of its latest try."""
    tries: int
    due: bool
    """It has yet to be run, or run again."""


class Attempt(NamedTuple):
    id: str
    student: str
    exercise: str
    ran_on: str
    is_open: bool
    slots: list[Slot]
    """In the order of running. Empty until its seeds are drawn."""
    most_tries: int
    interrupted: bool
    """The stack went away, and the laptop never came back to finish it."""
    gradings_before: int
    """How many verdicts it had when it last ended. Any after the next is a regrade."""

    @property
    def owes_every_run(self) -> bool:
        """Whether an episode that never ran is our fault, and not the student's."""
        return self.interrupted or self.ran_on == "server"


def _attempt(attempt_id: str, fields: Mapping[str, str]) -> Attempt:
    slots = [
        Slot(
            number,
            Draw(task, int(seed, 16)),
            session := fields.get(f"session:{number}"),
            int(fields.get(f"tries:{number}", 0)),
            session is None or f"again:{number}" in fields,
        )
        for number, (task, seed) in enumerate(json.loads(fields.get("draws", "[]")))
    ]
    return Attempt(
        attempt_id,
        fields["student"],
        fields["exercise"],
        fields["ran_on"],
        "open" in fields,
        slots,
        EPISODE_TRIES + int(fields.get("extra_tries", 0)),
        "interrupted" in fields,
        int(fields.get("gradings_before", 0)),
    )


class Attempts:
    def __init__(self, db: Connection, ledger: Ledger, blobs: Blobs, grading: Grading) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger
        self._blobs = blobs
        self._grading = grading

    def start(self, exercise: str, student: str, ran_on: RanOn, packet: bytes = b"") -> str:
        """The new attempt's id. It counts from now, and is graded once it is ended."""
        given = {
            "id": secrets.token_hex(8),
            "student": student,
            "exercise": exercise,
            "ran_on": ran_on,
            "packet_sha256": self._blobs.write(packet) if packet else "",
            "packet_bytes": len(packet),
        }
        self._db.decide("start_attempt", given)
        return str(given["id"])

    def draw(self, attempt_id: str, tasks: Sequence[str], repeats: int) -> None:
        """Give the attempt its episodes, shuffled and on fresh seeds, unless it has them."""
        draws = [Draw.fresh(task) for task in tasks for _ in range(repeats)]
        random.SystemRandom().shuffle(draws)
        text = compact([(draw.task, f"{draw.seed:x}") for draw in draws])
        self._redis.hsetnx(key("attempt", attempt_id), "draws", text)

    def get(self, attempt_id: str) -> Attempt:
        fields = self._redis.hgetall(key("attempt", attempt_id))
        if "student" not in fields:
            raise unknown_attempt()
        return _attempt(attempt_id, fields)

    def last_on_laptop(self, exercise: str, student: str) -> Attempt | None:
        attempt_id = self._redis.hget(key("account", exercise, student), "last_attempt")
        return self.get(attempt_id) if attempt_id else None

    def reopen(self, attempt_id: str, slots: Sequence[Slot]) -> None:
        """Make these due again, on the same seeds. Refused while the attempt waits for a verdict."""
        again = {str(slot.number): slot.session for slot in slots if slot.session}
        self._db.decide("reopen_attempt", {"id": attempt_id, "slots": again, "afresh": False})

    def restart(self, attempt_id: str) -> None:
        """Open a graded attempt again, with no episodes. Its verdict stands until it has another."""
        self._db.decide("reopen_attempt", {"id": attempt_id, "slots": {}, "afresh": True})

    def grant(self, exercise: str, students: Sequence[str], reason: str) -> None:
        """One more attempt for each."""
        change = self._redis.pipeline()
        for student in students:
            change.hincrby(key("account", exercise, student), "extra_attempts", 1)
            self._ledger.note(change, "grant_attempt", student=student, exercise=exercise, reason=reason)
        change.execute()

    def allow_more_tries(self, attempts: Sequence[Attempt], reason: str) -> None:
        change = self._redis.pipeline()
        for attempt in attempts:
            tries = max((slot.tries for slot in attempt.slots), default=0)
            change.hset(key("attempt", attempt.id), "extra_tries", tries)
            who = {"student": attempt.student, "exercise": attempt.exercise, "submission": attempt.id}
            self._ledger.note(change, "allow_retry", **who, reason=reason)
        change.execute()

    def end(self, attempt_id: str) -> None:
        """Put it in line for its verdict. Episodes that were not finished count as 0."""
        for student in self._db.run("end_attempts", {"id": attempt_id}):
            self._grading.enqueue(student)

    def end_idle(self) -> None:
        for student in self._db.run("end_attempts", {}):
            self._grading.enqueue(student)


def unknown_attempt() -> Refusal:
    return Refusal("unknown_attempt", "You have no attempt with that id.", 404)
