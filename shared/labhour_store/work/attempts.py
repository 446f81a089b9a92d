"""Storing attempts and packets. `labhour_episodes.attempt` decides what becomes of one.

What lists and the gradebook read is in the hash submission:ID. The rest is in attempt:ID, with a field for
each run, so that a large attempt writes only the run that changed.
"""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.results.grades import Grade, GradedOn, RanOn
from labhour_episodes.attempt import (
    Advanced,
    Attempt,
    Drawn,
    Graded,
    Happening,
    Hindered,
    Purpose,
    Run,
    advance,
)
from labhour_store.blobs.owned import Blobs
from labhour_store.blobs.packets import written
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger, event_data
from labhour_store.work.grading import Grading, Hold
from labhour_store.work.submissions import Submission, final_id, read_submission

Change = dict[str, Any]
"""What lua/lib/attempts.lua commits."""

_STATE = (
    "phase",
    "lab_sha256",
    "graded_on",
    "finish_by",
    "most_tries",
    "hindered",
    "regrading",
    "probing",
    "is_rerun",
)
_REMEMBERED = 8
_RUN = msgspec.json.Decoder(Run)


def stored_body(attempt: Attempt, before: Sequence[Run] = ()) -> dict[str, str]:
    """The fields of attempt:ID, less the runs that are as `before`. A packet has none."""
    changed = ((n, run) for n, run in enumerate(attempt.runs) if n >= len(before) or run is not before[n])
    runs = {str(number): msgspec.json.encode(run).decode() for number, run in changed}
    state = compact({name: getattr(attempt, name) for name in _STATE})
    return {"state": state, **runs} if attempt.ran_on else {}


def _change(before: Attempt | None, after: Advanced, revision: str) -> Change:
    attempt, grading = after
    head = {"student": attempt.student, "exercise": attempt.exercise, "packet_sha256": attempt.packet_sha256}
    head |= {"ran_on": attempt.ran_on} if attempt.ran_on else {}
    head |= {"pending": "1"} if attempt.work else {}
    head |= {"regrade_error": compact(attempt.regrade_error.to_json())} if attempt.regrade_error else {}
    head |= {"purpose": attempt.purpose} if attempt.purpose != "grade" else {}
    head |= (
        {"hidden": "1"} if not (before and before.runs) and any(run.hidden for run in attempt.runs) else {}
    )
    head |= {"previewing": "1"} if attempt.previewing else {}
    head |= {"preview": compact(attempt.preview.to_json())} if attempt.preview else {}
    runs = before.runs if before else ()
    change = {
        "id": attempt.id,
        "student": attempt.student,
        "exercise": attempt.exercise,
        "revision": revision,
        "next_revision": secrets.token_hex(8),
        "is_new": before is None,
        "head": head,
        "body": stored_body(attempt, runs),
        "gone": list(map(str, range(len(attempt.runs), len(runs)))),
        "work": attempt.work or "",
        "finish_by": attempt.finish_by or 0,
        "is_preview": attempt.previewing or bool(before and before.previewing),
        "awaits_edit": attempt.awaits_edit,
        "returned": attempt.is_returned and not (before and before.is_returned),
    }
    if grading:
        head |= {"verdict": grading.verdict, "summary": (brief := event_data(grading.to_brief_json()))}
        head |= {"figures": compact(grading.figures)} if attempt.ran_on else {}
        change["grading"] = {
            "whole": compact(grading.to_json()),
            "brief": brief,
            "codes": grading.brief().reasons,
        }
    return change


def _attempt(attempt_id: str, head: Mapping[str, str], state: str | None, runs: tuple[Run, ...]) -> Attempt:
    found = read_submission(attempt_id, head)
    return Attempt(
        attempt_id,
        found.student,
        found.exercise,
        found.packet_sha256,
        found.ran_on,
        runs=runs,
        grade=found.grade,
        regrade_error=found.regrade_error,
        purpose=found.purpose,
        previewing=found.previewing,
        preview=found.preview,
        **json.loads(state) if state else {"phase": "grading" if found.pending else "graded"},
    )


def _named(attempt: Attempt) -> dict[str, Any]:
    return {name: getattr(attempt, name) for name in ("id", "student", "exercise", "ran_on", "purpose")}


def _kept(attempt: Attempt) -> Attempt:
    return replace(attempt, purpose="kept", phase="graded", probing=False)


class Attempts:
    def __init__(self, db: Connection, ledger: Ledger, blobs: Blobs, grading: Grading) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger
        self._blobs = blobs
        self._grading = grading
        self._runs: dict[str, tuple[Run, ...]] = {}
        """By revision. An episode reads its attempt many times, and one may have thousands."""

    def submit(self, exercise: str, student: str, packet: bytes) -> str:
        """The new submission's id."""
        return self._accept(Attempt(secrets.token_hex(8), student, exercise), packet)

    def keep(self, exercise: str, student: str, packet: bytes) -> str:
        """An agent's upload that is only to be marked. Gives its id."""
        return self._accept(_kept(Attempt(secrets.token_hex(8), student, exercise, "", "server")), packet)

    def start(
        self,
        exercise: str,
        student: str,
        ran_on: RanOn,
        lab_sha256: str,
        graded_on: GradedOn,
        *,
        packet: bytes = b"",
        drawn: Drawn | None = None,
        purpose: Purpose = "grade",
        probing: bool = False,
    ) -> str:
        """The new attempt's id. One for a grade counts from now, against everyone on the team."""
        name = "baseline-" * (purpose == "baseline") + secrets.token_hex(8)
        new = Attempt(name, student, exercise, "", ran_on, "running", lab_sha256, graded_on)
        new = replace(new, purpose=purpose, probing=probing)
        return self._accept(advance(new, drawn, self._db.now()).attempt if drawn else new, packet)

    def start_final(self, upload: Submission, lab_sha256: str, graded_on: GradedOn) -> None:
        """Unless it has one. It is as late as the upload."""
        whose = final_id(upload.id), upload.student, upload.exercise, upload.packet_sha256
        final = Attempt(*whose, "server", "running", lab_sha256, graded_on, purpose="final")
        if self._store(final, {"blobs": {}, "submitted_at": upload.submitted_at}):
            self._grading.enqueue(upload.student)

    def _accept(self, attempt: Attempt, packet: bytes) -> str:
        if self._db.decide("accept", _named(attempt)) == "keep":
            return self._accept(_kept(attempt), packet)
        with written(self._blobs, None if attempt.ran_on == "laptop" else packet) as stored:
            files = {"blobs": stored.sizes, "parts": stored.parts}
            needs_job = self._store(replace(attempt, packet_sha256=stored.sha256), files)
        if needs_job:
            self._grading.enqueue(attempt.student)
        return attempt.id

    def _store(self, attempt: Attempt, more: Mapping[str, Any]) -> bool:
        """Whether its student's line needs a job."""
        change = _change(None, Advanced(attempt), "")
        answer = self._db.decide("accept", {**_named(attempt), **more, "change": change})
        return self._store(_kept(attempt), more) if answer == "keep" else bool(answer)

    def get(self, attempt_id: str) -> Attempt:
        return self._read(attempt_id)[0]

    def advance(self, attempt_id: str, happening: Happening) -> Attempt:
        """The attempt as it then stands."""
        return self.advance_by(attempt_id, happening, lambda change: self._commit({"change": change}))

    def finish(self, hold: Hold, grade: Grade, *, awaits_sandbox: bool = False) -> None:
        """Give the verdict, unless the hold has passed to another job."""
        given = {"token": hold.token, "awaits_sandbox": awaits_sandbox}
        self.advance_by(
            hold.submission, Graded(grade), lambda one: self._commit(given | {"change": one}), True
        )

    def advance_by(
        self, attempt_id: str, happening: Happening, commit: Callable[[Change], bool], always: bool = False
    ) -> Attempt:
        """`commit` runs a script that takes the change in. It gives False if another came first."""
        while True:
            before, revision, now = self._read(attempt_id)
            after = advance(before, happening, now)
            if after == Advanced(before) and not always:
                return before
            if commit(change := _change(before, after, revision)):
                self._remember(change["next_revision"], after.attempt.runs)
                return after.attempt

    def _commit(self, given: Mapping[str, Any]) -> bool:
        answer = self._db.decide("advance", given)
        if answer is True:
            self._grading.enqueue(given["change"]["student"])
        return bool(answer != "stale")

    def _read(self, attempt_id: str) -> tuple[Attempt, str, int]:
        # A full Redis refuses a transaction. The revision is read first, so a torn read is never committed.
        batch = self._redis.pipeline(transaction=False)
        batch.hgetall(key("submission", attempt_id)).hget(key("attempt", attempt_id), "state")
        head, state, (seconds, microseconds) = batch.time().execute()
        if "student" not in head:
            raise unknown_attempt()
        revision = head.get("revision", "")
        if (runs := self._runs.get(revision)) is None:
            body = self._redis.hgetall(key("attempt", attempt_id)) if state else {}
            state, runs = body.pop("state", None), tuple(_RUN.decode(body[str(n)]) for n in range(len(body)))
            self._remember(revision, runs)
        return _attempt(attempt_id, head, state, runs), revision, seconds * 1000 + microseconds // 1000

    def _remember(self, revision: str, runs: tuple[Run, ...]) -> None:
        if revision and runs:
            self._runs = dict(list(self._runs.items())[-_REMEMBERED:]) | {revision: runs}

    def overdue(self) -> list[str]:
        """Laptops' attempts that are still running when their time is up."""
        return list(self._redis.zrangebyscore(key("attempt_ends"), "-inf", self._db.now()))

    def hinder_laptops(self) -> None:
        for attempt_id in self._redis.zrange(key("attempt_ends"), 0, -1):
            with suppress(Refusal):  # its student was erased
                self.advance(attempt_id, Hindered())

    def awaiting_edit(self) -> list[str]:
        return list(self._redis.smembers(key("awaiting_edit")))

    def awaiting_sandbox(self) -> list[str]:
        return list(self._redis.smembers(key("awaiting_sandbox")))

    def grant(self, exercise: str, students: Sequence[str], reason: str) -> None:
        """One more attempt for each."""
        change = self._redis.pipeline()
        for student in students:
            change.hincrby(key("account", exercise, student), "extra_attempts", 1)
            self._ledger.note(change, "grant_attempt", student=student, exercise=exercise, reason=reason)
        change.execute()


def unknown_attempt() -> Refusal:
    return Refusal("unknown_attempt", "You have no attempt with that id.", 404)
