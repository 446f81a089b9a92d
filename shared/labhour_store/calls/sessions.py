"""Opening and closing sessions, and the tool calls made under them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from labhour_core.course.envelope import FIELDS, LIMITS, Bands, check_envelope
from labhour_core.course.policy import Policy
from labhour_core.course.rehearsal import together
from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.text import clip
from labhour_core.results.verdict import Verdict
from labhour_store.connection import Connection
from labhour_store.keys import SESSION_KEY_PREFIX, Opened, digest, key, new_session_key
from labhour_store.ledger import event_data, recorded_call
from labhour_store.people.students import Holder, Students
from labhour_store.refusals import refusal
from labhour_store.work.exercises import Exercise, Exercises
from labhour_store.work.windows import Windows

_STATUS = ("turns_used", "turns_left", "tokens_used", "tokens_left", "in_flight")


class Admitted(NamedTuple):
    lab: str
    recorded_for: tuple[str, str] | None = None
    """The exercise and the student, if the call's words are to be kept."""


class Sessions:
    def __init__(self, db: Connection, students: Students, exercises: Exercises, windows: Windows) -> None:
        self._db = db
        self._students = students
        self._exercises = exercises
        self._windows = windows

    def open(self, student_key: str, envelope: Any) -> Opened:
        return self.open_as(self._students.holder(student_key), envelope)

    def open_as(self, holder: Holder, envelope: Any) -> Opened:
        self.check(holder.student, envelope)
        api_key = new_session_key()
        kept = {"envelope": {field: envelope[field] for field in FIELDS}}
        given = {"student": holder.student, "owner": holder.key_digest, "session": digest(api_key), **kept}
        self._db.decide("open_session", given, event_data(kept))
        return Opened(digest(api_key), api_key)

    def check(self, student: str, envelope: Any, *, even_closed: bool = False) -> None:
        """Refuse an envelope that its exercise does not take, and record that."""
        named = self._named(student, envelope)
        if named and not even_closed:
            self._windows.refuse_early(named, student)
        is_open = named is not None and (even_closed or self._is_open(named, student))
        bands = named.policy.bands.model_dump() if named else self._widest_bands()
        verdict = check_envelope(envelope, named.id if named and is_open else None, bands)
        if verdict.findings:
            self._refuse(student, named.id if named else "", envelope, verdict)

    def status(self, session_key: str) -> dict[str, int]:
        found = self._db.decide("session", {"session": self.id_of(session_key)})
        return {field: found[field] for field in _STATUS}

    def lab(self, session_key: str) -> str:
        return str(self._db.decide("session", {"session": self.id_of(session_key)})["lab"])

    def close(self, session_key: str) -> None:
        self._db.decide("session", {"session": self.id_of(session_key), "close": True})

    def id_of(self, session_key: str) -> str:
        """A student's own key is `envelope_missing`."""
        if session_key.startswith(SESSION_KEY_PREFIX):
            return digest(session_key)
        student = self._students.holder(session_key).student
        self._db.decide("refuse_student", {"student": student, "exercise": "", "codes": ["envelope_missing"]})
        raise refusal("envelope_missing")

    def owner(self, session_id: str) -> tuple[str, str] | None:
        """The exercise and the student of a session, open or closed."""
        exercise, student = self._db.redis.hmget(key("session", session_id), "exercise", "student")
        return (exercise, student) if student else None

    def of(self, exercise: str, student: str, newest: int = 0) -> list[str]:
        """Their ids, oldest first: all, or the newest so many."""
        return list(self._db.redis.lrange(key("sessions", exercise, student), -newest, -1))

    def beginning_with(self, prefix: str, exercise: str, students: Sequence[str]) -> list[str]:
        """Of these students' ids of sessions."""
        batch = self._db.redis.pipeline(transaction=False)
        for student in students:
            batch.lrange(key("sessions", exercise, student), 0, -1)
        return [one for ids in batch.execute() for one in ids if one.startswith(prefix)]

    def used(self, ids: Sequence[str]) -> list[tuple[int, int]]:
        """The turns and the tokens of each."""
        batch = self._db.redis.pipeline(transaction=False)
        for session_id in ids:
            batch.hmget(key("session", session_id), "turns", "tokens")
        return [(int(turns or 0), int(tokens or 0)) for turns, tokens in batch.execute()]

    def is_over(self, session_id: str) -> bool:
        """It was closed, or its exercise was, and it has no call left to end."""
        names = ("exercise", "closed", "epoch", "held_turns", "attempt")
        exercise, closed, epoch, held, attempt = self._db.redis.hmget(key("session", session_id), names)
        ended = closed or (
            not attempt and self._db.redis.hget(key("exercise", exercise or ""), "epoch") != epoch
        )
        return bool(ended) and not int(held or 0)

    def admit_tool_call(self, session_id: str) -> Admitted:
        return Admitted(**self._db.decide("admit_tool_call", {"session": session_id}))

    def record_tool_call(
        self, session_id: str, name: str, args: Any, status: int, t_execute_ms: float, transcript: str = ""
    ) -> None:
        fields = {**recorded_call(name, args), "status": status, "t_execute_ms": t_execute_ms}
        data = event_data(fields | ({"transcript": transcript} if transcript else {}))
        self._db.run("record_tool_call", {"session": session_id, "t_execute_ms": t_execute_ms}, data)

    def _named(self, student: str, envelope: Any) -> Exercise | None:
        """A rehearsal's exercises are for its own students alone, so removing it takes nothing real."""
        wanted = envelope.get("exercise_id") if isinstance(envelope, dict) else None
        exercise = self._exercises.find(wanted) if isinstance(wanted, str) else None
        return exercise if exercise and together(exercise, student) else None

    def _is_open(self, exercise: Exercise, student: str) -> bool:
        return exercise.open and self._windows.get(exercise, student).allows_work(
            self._db.now(), exercise.policy.late
        )

    def _widest_bands(self) -> Bands:
        """For an envelope that names no exercise: a limit is at fault only if no open one would take it."""
        policies = [exercise.policy for exercise in self._exercises.all() if exercise.open] or [Policy()]
        bands = {limit: [getattr(policy.bands, limit) for policy in policies] for limit in LIMITS}
        return {
            limit: (min(low for low, _ in of), max(high for _, high in of)) for limit, of in bands.items()
        }

    def _refuse(self, student: str, exercise: str, envelope: Any, verdict: Verdict) -> NoReturn:
        given = envelope if isinstance(envelope, dict) else {}
        kept = {field: _short(given[field]) for field in FIELDS if field in given}
        who = {"student": student, "exercise": exercise, "codes": verdict.reasons}
        self._db.decide("refuse_student", who, event_data({"envelope": kept}))
        findings = verdict.to_json()["findings"]
        message = "The envelope was refused."
        raise Refusal(verdict.reasons[0], message, 422, errors=verdict.reasons, findings=findings)


def _short(value: Any) -> Any:
    text = compact(value)
    return value if len(text) <= 100 else clip(text, 100)
