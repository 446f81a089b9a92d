"""The line of submissions to grade.

RQ only carries the word that a student has something in line. Who grades it, and whether that was done,
is decided here, so a job that is lost, repeated or wrongly marked as failed changes no verdict.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from labhour_core.grades import score_of
from labhour_core.jsonio import compact
from labhour_core.limits import GRADING_SECONDS
from labhour_core.text import clip
from labhour_store.connection import Connection, StoreError
from labhour_store.keys import key
from labhour_store.ledger import event_data
from labhour_store.scripts import CLAIM_LASTS_MS

if TYPE_CHECKING:
    from rq import Queue

JOB = "labhour_grader.worker.job.grade_next"

SandboxState = Literal["up", "down", "none"]

_SUMMARY = ("verdict", "evidence", "packet_sha256", "lab_sha256")
_SUMMARY_CODES = 20


class Claim(NamedTuple):
    student: str
    token: str
    submission: str
    attempt: int


class Grading:
    def __init__(self, db: Connection) -> None:
        self._db = db

    @cached_property
    def queue(self) -> "Queue":
        # Imported here, since the proxy and the tool server never need RQ.
        from rq import Queue
        from rq.serializers import JSONSerializer

        return Queue("grading", self._db.jobs, serializer=JSONSerializer)

    def enqueue(self, student: str) -> None:
        """If this fails, the sweep makes up for it."""
        with suppress(StoreError):
            self.queue.enqueue(JOB, student, job_timeout=GRADING_SECONDS, result_ttl=0, failure_ttl=60)

    def sweep(self, grader: str, sandbox: SandboxState) -> None:
        """Note that this grader lives, and add a job wherever one seems lost."""
        for student in self._db.run("sweep", {"grader": grader, "sandbox": sandbox}):
            self.enqueue(student)

    def graders(self) -> int:
        return int(self._db.redis.zcount(key("graders"), self._db.now() - CLAIM_LASTS_MS, "+inf"))

    def sandbox(self) -> SandboxState | None:
        """What a grader saw a moment ago."""
        state: SandboxState | None = self._db.redis.get(key("sandbox"))
        return state

    def backlog(self) -> int:
        """How many students wait for a verdict."""
        return int(self._db.redis.zcard(key("due")))

    def claim(self, student: str) -> Claim | None:
        """The student's next submission, unless there is none or another job has it."""
        token = secrets.token_hex(8)
        found = self._db.decide("claim", {"student": student, "token": token})
        return Claim(student, token, **found) if found else None

    def hold(self, claim: Claim) -> None:
        self._db.run("hold_claim", claim._asdict() | {"ms": CLAIM_LASTS_MS})

    def put_off(self, claim: Claim, ms: int) -> None:
        """Give the submission back for a while, without counting the attempt."""
        self._db.run("hold_claim", claim._asdict() | {"ms": ms, "put_off": True})

    def finish(self, claim: Claim, verdict: Mapping[str, Any], *, awaits_sandbox: bool) -> None:
        """An `error` does not replace a pass or a fail. It is kept beside it, as `regrade_error`."""
        codes = [clip(code, 100) for code in verdict["reasons"][:_SUMMARY_CODES]]
        summary = {field: verdict.get(field) for field in _SUMMARY} | {
            "score": score_of(verdict),
            "reasons": codes,
            "failed_gates": verdict.get("failed_gates", []),
        }
        given = {"verdict": verdict["verdict"], "codes": codes, "awaits_sandbox": awaits_sandbox}
        if self._db.run("finish", claim._asdict() | given, compact(verdict), event_data(summary)):
            self.enqueue(claim.student)

    def awaiting_sandbox(self) -> list[str]:
        return list(self._db.redis.smembers(key("awaiting_sandbox")))

    def retry(self, ids: list[str]) -> None:
        self._db.run("regrade", {"ids": ids})
