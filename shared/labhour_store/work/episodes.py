"""Episodes: sessions on a seeded task, each with its steps and its grade.

A seed is in no event. An episode's state is not stored: it is what the recorded calls make of the seed.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from labhour_core.course.envelope import FIELDS
from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_keys
from labhour_core.inputs.text import clip
from labhour_core.limits import RECORDED_REPLY_CHARS
from labhour_core.results.grades import Grade, GradedOn
from labhour_episodes.attempt import Attempt, Began, Run
from labhour_episodes.steps import Ending
from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection
from labhour_store.keys import Opened, digest, key, new_session_key
from labhour_store.ledger import Ledger, event_data
from labhour_store.people.students import Holder
from labhour_store.work.attempts import Attempts, Change
from labhour_store.work.steps import RedisLedger, Replayed, read_ending, read_replayed


class Opening(NamedTuple):
    """What an episode begins with."""

    holder: Holder
    envelope: Any
    """It must have passed its check."""


class LabFailure(NamedTuple):
    """What went wrong in a world's own code. It is for staff."""

    task: str
    session: str
    traceback: str


@dataclass(frozen=True)
class StoredEpisode:
    id: str
    """Its session's."""
    student: str
    exercise: str
    task: str
    seed: int = field(repr=False)
    lab_sha256: str
    ticket: str = field(repr=False)
    """What the proxy shows the tool server, to prove that it is no student."""
    attempt: str | None
    ran_on: str
    ending: Ending | None
    grade: Grade | None
    hidden: bool = False
    continues: str = ""
    """The practice episode from whose record its first model calls were answered."""


class CheckMark(NamedTuple):
    """One check of a student's latest episode on a task."""

    name: str
    missed: bool
    is_never: bool = False


class Latest(NamedTuple):
    session: str
    score: float
    marks: list[CheckMark]

    @classmethod
    def of(cls, grade: Grade) -> "Latest | None":
        """None for an `error`, which says nothing of the student."""
        marks = [CheckMark(check.name, check.missed, check.is_broken_never) for check in grade.checks]
        return None if grade.score is None else cls(grade.session or "", grade.score, marks)


def _episode(session_id: str, fields: Mapping[str, str]) -> StoredEpisode:
    return StoredEpisode(
        id=session_id,
        student=fields["student"],
        exercise=fields["exercise"],
        task=fields["task"],
        seed=int(fields["seed"], 16),
        lab_sha256=fields["lab_sha256"],
        ticket=fields["ticket"],
        attempt=fields.get("part_of", fields.get("attempt")),
        ran_on=fields.get("ran_on", "laptop"),
        ending=read_ending(fields),
        grade=Grade.from_json(json.loads(fields["grade"])) if "grade" in fields else None,
        hidden="hidden" in fields,
        continues=replayed.session if (replayed := read_replayed(fields)) else "",
    )


def _drawn_as(attempt: Attempt, run: Run) -> str | None:
    """The `attempt` of its events, by which `store.drawn_key` tells who pays. None is practice."""
    if run.probe or attempt.purpose == "try":
        return None
    return f"rerun-{attempt.id}" if attempt.is_rerun else attempt.id


class Episodes:
    def __init__(self, db: Connection, ledger: Ledger, blobs: Blobs, attempts: Attempts) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger
        self._blobs = blobs
        self._attempts = attempts

    def practise(
        self, opening: Opening, task: str, seed: int, lab_sha256: str, replayed: Replayed | None = None
    ) -> Opened:
        api_key = new_session_key()
        self._begin(
            opening, api_key, task, seed, lab_sha256, {"replayed": compact(replayed)} if replayed else {}
        )
        return Opened(digest(api_key), api_key)

    def begin_run(self, opening: Opening, attempt: Attempt, run: Run, graded_on: GradedOn) -> Opened | None:
        """None if that run is no longer due."""
        api_key = new_session_key()

        def commit(change: Change) -> bool:
            more = {
                "change": change,
                "ran_on": attempt.ran_on,
                "graded_on": graded_on,
                "hidden": run.hidden,
                "attempt": _drawn_as(attempt, run),
            }
            return self._begin(opening, api_key, run.task, run.seed, run.lab_sha256, more)

        now = self._attempts.advance_by(attempt.id, Began(run, digest(api_key)), commit)
        begun = any(one.session == digest(api_key) for one in now.runs)
        return Opened(digest(api_key), api_key) if begun else None

    def _begin(
        self, opening: Opening, api_key: str, task: str, seed: int, lab_sha256: str, more: Mapping[str, Any]
    ) -> bool:
        kept = {"envelope": {name: opening.envelope[name] for name in FIELDS}, "lab_sha256": lab_sha256}
        given = {
            "student": opening.holder.student,
            "owner": opening.holder.key_digest,
            "session": digest(api_key),
            "task": task,
            "seed": f"{seed:x}",
            "ticket": secrets.token_hex(16),
        }
        # A student may read their events, and in an attempt the agent must not learn which task it has.
        shown = kept | ({} if "change" in more else {"task": task})
        return bool(self._db.decide("begin_episode", {**given, **kept, **more}, event_data(shown)))

    def find(self, session_id: str) -> StoredEpisode | None:
        fields = self._redis.hgetall(key("episode", session_id))
        return _episode(session_id, fields) if "student" in fields else None

    def get(self, session_id: str) -> StoredEpisode:
        if episode := self.find(session_id):
            return episode
        raise unknown_episode()

    def ledger(self, session_id: str) -> RedisLedger:
        return RedisLedger(self._db, self._ledger, self._blobs, session_id)

    def ticket(self, session_id: str) -> str | None:
        ticket: str | None = self._redis.hget(key("episode", session_id), "ticket")
        return ticket

    def note_failure(self, exercise: str, failure: LabFailure) -> None:
        self._redis.set(key("fault", exercise), without_keys(compact(failure)))

    def latest_failure(self, exercise: str) -> LabFailure | None:
        text = self._redis.get(key("fault", exercise))
        return LabFailure(*json.loads(text)) if text else None

    def grade(
        self, episode: StoredEpisode, grade: Grade, changes: Any = None, *, regrade: bool = False
    ) -> None:
        """Only a regrade replaces an earlier grade. `changes` is what became of the state, as JSON."""
        event = {"task": grade.task, "verdict": grade.verdict, "score": grade.score, "reasons": grade.reasons}
        event["answer"] = clip(episode.ending.answer if episode.ending else "", RECORDED_REPLY_CHARS)
        given = {"session": episode.id, "regrade": regrade}
        if changes:
            with suppress(Refusal):  # A full disk must not hold up a grade.
                given["changes"] = self._blobs.write(without_keys(compact(changes)).encode())
        latest = compact(found) if not episode.hidden and (found := Latest.of(grade)) else ""
        self._db.run("grade_episode", given, compact(grade.to_json()), event_data(event), latest)

    def changes(self, session_id: str) -> Any:
        """What a graded episode did to its state, or None if nothing."""
        name = self._redis.hget(key("episode", session_id), "changes")
        return json.loads(self._blobs.get(name)) if name else None

    def latest(self, exercise: str, students: Sequence[str]) -> dict[str, dict[str, Latest]]:
        """By student and task: the last public episode that was scored, in practice or in an attempt."""
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.hgetall(key("latest", exercise, student))
        return {
            student: {task: _latest(*json.loads(text)) for task, text in found.items()}
            for student, found in zip(students, batch.execute(), strict=True)
            if found
        }


def _latest(session: str, score: float, marks: list[Any]) -> Latest:
    return Latest(session, score, [CheckMark(*mark) for mark in marks])


def unknown_episode() -> Refusal:
    return Refusal("unknown_episode", "You have no episode with that id.", 404)
