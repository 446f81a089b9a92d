"""The lines of submissions to grade, and of agents to run.

RQ only carries the word that a student has something in line. Who grades it, and whether that was done,
is decided here, so a job that is lost, repeated or wrongly marked as failed changes no verdict.
"""

import json
import secrets
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from labhour_core.inputs.jsonio import compact
from labhour_store.connection import Connection, StoreError
from labhour_store.keys import key
from labhour_store.refusals import refusal
from labhour_store.scripts import CLAIM_LASTS_MS, CONSTANTS

if TYPE_CHECKING:
    from rq import Queue

Lane = Literal["quick", "slow", "agent"]
"""Each has workers of its own. A submission is slow once its patch has needed more than a moment."""
SandboxState = Literal["up", "down", "none"]


class _Work(NamedTuple):
    queue: str
    job: str
    line: str
    """How the names of its line's keys begin."""
    seconds: int
    """By the wall clock, and so only for a job that is stuck."""


_LANES: dict[Lane, _Work] = {
    "quick": _Work("grading", "labhour_grader.worker.job.grade_next", "", 900),
    "slow": _Work("slow_grading", "labhour_grader.worker.job.grade_next", "", 1800),
    "agent": _Work("agents", "labhour_grader.worker.agent_job.run_next", "agent_", 7200),
}


class Hold(NamedTuple):
    """One job's sole right to the head of a student's line, for as long as it is renewed."""

    lane: Lane
    student: str
    token: str
    submission: str
    tries: int
    """This one, and those whose jobs died."""

    def given(self) -> dict[str, Any]:
        fields = self._asdict()
        return {"line": _LANES[fields.pop("lane")].line} | fields


class Grading:
    def __init__(self, db: Connection) -> None:
        self._db = db

    @cached_property
    def queues(self) -> dict[Lane, "Queue"]:
        # Imported here, since the proxy and the tool server never need RQ.
        from rq import Queue
        from rq.serializers import JSONSerializer

        return {
            lane: Queue(of.queue, self._db.jobs, serializer=JSONSerializer) for lane, of in _LANES.items()
        }

    def enqueue(self, student: str, lane: Lane = "quick") -> None:
        """If this fails, the sweep makes up for it."""
        work = _LANES[lane]
        with suppress(StoreError):
            self.queues[lane].enqueue(
                work.job, student, lane, job_timeout=work.seconds, result_ttl=0, failure_ttl=60
            )

    def sweep(self, grader: str, sandbox: SandboxState) -> None:
        """Note that this grader lives, and add a job wherever one seems lost.

        Refuses while Redis is past its limit, where an RQ worker would only die as it starts.
        """
        for lane in ("quick", "agent"):
            given = {"line": _LANES[lane].line, "grader": grader, "sandbox": sandbox}
            lost = self._db.run("sweep", given)
            # An agent's job often waits for long, and a second would give that student two places in line.
            waiting = {job.args[0] for job in self.queues[lane].jobs} if lost and lane == "agent" else set()
            for student in lost:
                if student not in waiting:
                    self.enqueue(student, lane)
        memory = self._db.redis.info("memory")
        if 0 < memory["maxmemory"] <= memory["used_memory"]:
            raise refusal("store_full")

    def longest_wait(self, lane: Lane) -> float:
        """In seconds, of the job at the head of this lane's queue."""
        first = self.queues[lane].get_jobs(0, 1)
        return time.time() - first[0].enqueued_at.timestamp() if first and first[0].enqueued_at else 0

    def note_packages(self, names: list[str]) -> None:
        if names != self.packages():
            self._db.redis.set(key("sandbox_has"), compact(names))

    def packages(self) -> list[str] | None:
        """The names by which a lab may need what the sandbox had when it last answered."""
        text = self._db.redis.get(key("sandbox_has"))
        return json.loads(text) if text else None

    def graders(self) -> int:
        return int(self._db.redis.zcount(key("graders"), self._db.now() - CLAIM_LASTS_MS, "+inf"))

    def sandbox(self) -> SandboxState | None:
        """What a grader saw a moment ago."""
        state: SandboxState | None = self._db.redis.get(key("sandbox"))
        return state

    def backlog(self) -> int:
        """How many students wait for a verdict."""
        return len(self._db.redis.zunion([key("due"), key("agent_due")]))

    def claim(self, student: str, lane: Lane = "quick") -> Hold | None:
        """The student's next submission, unless there is none, or it is another job's or another lane's."""
        token = secrets.token_hex(8)
        given = {"line": _LANES[lane].line, "student": student, "token": token, "quick": lane == "quick"}
        found = self._db.decide("claim", given)
        if found and found.get("slow"):
            self.enqueue(student, "slow")
            return None
        return Hold(lane, student, token, **found) if found else None

    def renew(self, hold: Hold) -> None:
        self._db.run("hold_claim", hold.given() | {"ms": CLAIM_LASTS_MS})

    def put_off(self, hold: Hold, ms: int) -> None:
        """Give the submission back for a while, without counting the try."""
        self._db.run("hold_claim", hold.given() | {"ms": ms, "release": True})

    def pass_on(self, hold: Hold, lane: Lane) -> None:
        """Give the student's line to a new job, at the back of that lane, without counting the try."""
        how = {"ms": CONSTANTS["JOB_LOST_MS"], "release": True, "slow": lane == "slow"}
        self._db.run("hold_claim", hold.given() | how)
        self.enqueue(hold.student, lane)
