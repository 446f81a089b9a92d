"""Episodes: sessions on a seeded task, each with the calls that it executed and its grade.

A seed is in the episode's hash and nowhere else. An episode's state is not stored: it is what the recorded
calls make of the seed.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from labhour_core.course.envelope import FIELDS
from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_keys
from labhour_core.inputs.text import clip
from labhour_core.limits import RECORDED_REPLY_CHARS, RECORDED_RESULT_CHARS
from labhour_core.results.events import Event, ToolEvent
from labhour_core.results.grades import Grade, GradedEpisode
from labhour_core.results.verdict import Finding
from labhour_store.blobs.owned import Blobs
from labhour_store.calls.sessions import Opened
from labhour_store.connection import Connection
from labhour_store.keys import digest, key, new_session_key
from labhour_store.people.students import Holder
from labhour_store.records.ledger import Ledger, event_data, recorded_call


class Draw(NamedTuple):
    """A task, and the seed that makes it concrete."""

    task: str
    seed: int

    @classmethod
    def fresh(cls, task: str) -> "Draw":
        return cls(task, secrets.randbits(128))

    def __repr__(self) -> str:
        return f"Draw({self.task!r})"


class Place(NamedTuple):
    attempt: str
    slot: int


class EpisodeEnding(NamedTuple):
    answer: str = ""
    ours: Finding | None = None
    """A fault of the stack's, which makes the episode an `error`."""
    theirs: Finding | None = None
    """A fault of the agent's, which makes it score 0."""
    extra: Mapping[str, Any] = {}
    """More fields for the episode's grade."""


class Fault(NamedTuple):
    """What went wrong in a world's own code. It is for staff."""

    task: str
    session: str
    traceback: str


@dataclass(frozen=True)
class Episode:
    id: str
    """Its session's."""
    student: str
    exercise: str
    draw: Draw
    lab_sha256: str
    ticket: str = field(repr=False)
    """What the proxy shows the tool server, to prove that it is no student."""
    attempt: str | None
    ran_on: str
    calls: int
    result_bytes: int
    span: tuple[int, int | None]
    """Where its events lie in its student's trail."""
    fault: str | None
    """The traceback of the world's code, if that failed while the episode ran."""
    outage_at: int | None
    """When the stack last came back, if that was during the episode."""
    ending: EpisodeEnding | None
    stored_grade: str | None

    def graded(self, pass_mark: float = 1) -> GradedEpisode | None:
        if self.stored_grade is None:
            return None
        return GradedEpisode.from_json(json.loads(self.stored_grade), pass_mark)


class RecordedCall(NamedTuple):
    name: str
    args: Any
    status: int
    result: Any


class Mark(NamedTuple):
    """One check of a student's latest episode on a task."""

    name: str
    missed: bool


class Latest(NamedTuple):
    session: str
    score: float
    marks: list[Mark]

    @classmethod
    def of(cls, session: str, grade: Grade) -> "Latest | None":
        """None for an `error`, which says nothing of the student."""
        marks = [Mark(check.name, check.missed) for check in grade.checks]
        return None if grade.score is None else cls(session, grade.score, marks)


def _episode(session_id: str, fields: Mapping[str, str]) -> Episode:
    return Episode(
        id=session_id,
        student=fields["student"],
        exercise=fields["exercise"],
        draw=Draw(fields["task"], int(fields["seed"], 16)),
        lab_sha256=fields["lab_sha256"],
        ticket=fields["ticket"],
        attempt=fields.get("attempt"),
        ran_on=fields.get("ran_on", "laptop"),
        calls=int(fields.get("calls", 0)),
        result_bytes=int(fields.get("bytes", 0)),
        span=(int(fields["first"]), int(fields["last"]) if "last" in fields else None),
        fault=fields.get("fault"),
        outage_at=int(fields["outage_at"]) if "outage_at" in fields else None,
        ending=_ending(*json.loads(fields["ending"])) if "ending" in fields else None,
        stored_grade=fields.get("grade"),
    )


def _ending(answer: str, ours: list[str] | None, theirs: list[str] | None, extra: Any) -> EpisodeEnding:
    return EpisodeEnding(
        answer, Finding(*ours) if ours else None, Finding(*theirs) if theirs else None, extra
    )


class Episodes:
    def __init__(self, db: Connection, ledger: Ledger, blobs: Blobs) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger
        self._blobs = blobs

    def begin(
        self, holder: Holder, envelope: Any, draw: Draw, lab_sha256: str, place: Place | None = None
    ) -> Opened | None:
        """None if that place in its attempt is no longer due. The envelope must have passed its check."""
        api_key = new_session_key()
        kept = {"envelope": {name: envelope[name] for name in FIELDS}}
        given = {
            "student": holder.student,
            "owner": holder.key_digest,
            "session": digest(api_key),
            "task": draw.task,
            "seed": f"{draw.seed:x}",
            "ticket": secrets.token_hex(16),
            "lab_sha256": lab_sha256,
            **kept,
            **(place._asdict() if place else {}),
        }
        # A student may read their events, and in an attempt the agent must not learn which task it has.
        shown = kept | {"lab_sha256": lab_sha256} | ({} if place else {"task": draw.task})
        begun = self._db.decide("begin_episode", given, event_data(shown))
        return Opened(digest(api_key), api_key) if begun else None

    def find(self, session_id: str) -> Episode | None:
        fields = self._redis.hgetall(key("episode", session_id))
        return _episode(session_id, fields) if "student" in fields else None

    def get(self, session_id: str) -> Episode:
        if episode := self.find(session_id):
            return episode
        raise unknown_episode()

    def ticket(self, session_id: str) -> str | None:
        ticket: str | None = self._redis.hget(key("episode", session_id), "ticket")
        return ticket

    def record_call(self, episode: Episode, call: RecordedCall, t_execute_ms: float) -> None:
        """The call after those that `episode` counts. It is refused if the episode has ended since."""
        whole = compact({"args": call.args, "result": call.result})
        shown = recorded_call(call.name, call.args) | {"status": call.status, "t_execute_ms": t_execute_ms}
        given: dict[str, Any] = {"session": episode.id, "done": episode.calls, "bytes": len(whole)}
        # A replay needs them exactly, so what the ledger would cut or blank goes to a blob.
        if len(whole) > RECORDED_RESULT_CHARS or without_keys(whole) != whole:
            given["blob"] = shown["call_sha256"] = self._blobs.write(whole.encode())
        else:
            shown["result"] = call.result
        self._db.decide("record_episode_call", given, event_data(shown))

    def events(self, episode: Episode) -> list[Event]:
        """Its session's, from its beginning to its end or to now."""
        first, last = episode.span
        trail = self._ledger.trail(episode.exercise, episode.student, last, first)
        return [event for event in trail if event.session == episode.id]

    def calls(self, events: Sequence[Event]) -> list[RecordedCall]:
        """The calls that an episode executed, whole."""
        return [self.whole_call(event) for event in events if isinstance(event, ToolEvent)]

    def whole_call(self, event: ToolEvent) -> RecordedCall:
        if event.call_sha256 is None:
            return RecordedCall(event.name, event.args, event.status, event.result)
        whole = json.loads(self._blobs.get(event.call_sha256))
        return RecordedCall(event.name, whole["args"], event.status, whole["result"])

    def note_fault(self, exercise: str, fault: Fault, *, spoils: bool = False) -> None:
        """Keep the exercise's latest fault for staff. One that `spoils` its episode makes that an `error`."""
        change = self._redis.pipeline().set(key("fault", exercise), without_keys(compact(fault)))
        if spoils:
            change.hsetnx(key("episode", fault.session), "fault", without_keys(fault.traceback))
        change.execute()

    def latest_fault(self, exercise: str) -> Fault | None:
        text = self._redis.get(key("fault", exercise))
        return Fault(*json.loads(text)) if text else None

    def note_outage(self) -> None:
        """A service has just started, or reached Redis again. What ran meanwhile may have suffered."""
        self._redis.set(key("outage_at"), self._db.now())

    def end(self, session_id: str, ending: EpisodeEnding) -> Episode:
        """Only the first ending counts."""
        self._db.run("end_episode", {"session": session_id}, without_keys(compact(ending)))
        return self.get(session_id)

    def grade(self, episode: Episode, grade: Grade, changes: Any = None, *, regrade: bool = False) -> None:
        """Only a regrade replaces an earlier grade. `changes` is what became of the state, as JSON."""
        graded = GradedEpisode(episode.draw.task, episode.id, grade).to_json()
        event = {name: graded[name] for name in ("task", "verdict", "score")} | {
            "reasons": grade.to_verdict().reasons,
            "answer": clip(episode.ending.answer if episode.ending else "", RECORDED_REPLY_CHARS),
        }
        latest = Latest.of(episode.id, grade)
        blob = self._blobs.write(without_keys(compact(changes)).encode()) if changes else None
        given = {"session": episode.id, "regrade": regrade, "changes": blob}
        self._db.run(
            "grade_episode", given, compact(graded), event_data(event), compact(latest) if latest else ""
        )

    def changes(self, session_id: str) -> Any:
        """What a graded episode did to its state, or None if nothing."""
        name = self._redis.hget(key("episode", session_id), "changes")
        return json.loads(self._blobs.get(name)) if name else None

    def latest(self, exercise: str, students: Sequence[str]) -> dict[str, dict[str, Latest]]:
        """By student and task: the last episode that was scored, in practice or in an attempt."""
        batch = self._redis.pipeline(transaction=False)
        for student in students:
            batch.hgetall(key("latest", exercise, student))
        return {
            student: {task: _latest(*json.loads(text)) for task, text in found.items()}
            for student, found in zip(students, batch.execute(), strict=True)
            if found
        }


def _latest(session: str, score: float, marks: list[Any]) -> Latest:
    return Latest(session, score, [Mark(*mark) for mark in marks])


def unknown_episode() -> Refusal:
    return Refusal("unknown_episode", "You have no episode with that id.", 404)
