"""The tool server and the grader's job in this process, on a real Redis and real world processes."""

import json

import pytest

from labhour_console.course import Course
from labhour_core.course.people import Principal
from labhour_core.labs.catalog import Catalog
from labhour_core.settings import Settings
from labhour_episodes.host.pool import Worlds
from labhour_grader.sandbox import Sandbox
from labhour_grader.worker.submission import grade_submission
from labhour_store.keys import key
from labhour_store.records.audit import audit
from labhour_store.work.exercises import Exercise
from labhour_store.work.labs import Labs
from labhour_tools.app import create_app
from tests.episodes.kit import DESK, Student
from tests.worlds.kit import write_world


class Room:
    def __init__(self, store, cast, folder):
        self.store, self.cast, self.folder = store, cast, folder
        self.proxy_is_up = True
        self.write(*DESK)
        self.open()
        self.restart()

    def write(self, *parts):
        write_world(self.folder, *parts)

    def open(self, closes_at=None, **policy):
        policy = Catalog(self.folder).get("desk").spec.policy.overridden(policy)
        self.store.exercises.save(
            Exercise("ex", "desk", policy, True, self.store.db.now(), closes_at), "open"
        )

    def restart(self):
        self.app = create_app(Settings(redis_url=self.store.db.url, labs=self.folder))

    def send(self, path, body, key):
        reply = self.app.test_client().post(path, json=body, headers={"Authorization": f"Bearer {key}"})
        return reply.status_code, reply.json

    def student(self, student_id="student"):
        return Student(self.send, student_id, self.cast.student(student_id), "ex")

    def verdict(self, student_id="student"):
        """Grade the student's next submission, as the grader's job does. Returns the verdict that stands."""
        hold = self.store.grading.claim(student_id)
        submission = self.store.submissions.get(hold.submission)
        graded = grade_submission(self.store, self.labs(), Sandbox(None), submission)
        self.store.attempts.finish(hold, graded)
        return self.store.submissions.gradings(submission.id)[-1][1].to_json()

    def labs(self):
        return Labs(self.store, self.folder)

    def course(self, principal=None):
        return Course(Settings(), self.store, self.labs(), principal or Principal.owner())

    def time_passes(self, attempt, minutes):
        """As if the attempt had started so much earlier."""
        name, ms = key("attempt", attempt["id"]), minutes * 60_000
        state = json.loads(self.store.db.redis.hget(name, "state"))
        state["finish_by"] -= ms
        self.store.db.redis.hset(name, "state", json.dumps(state))
        self.store.db.redis.zadd(key("attempt_ends"), {attempt["id"]: state["finish_by"]}, xx=True)


@pytest.fixture(scope="package")
def worlds():
    with Worlds() as worlds:
        yield worlds


@pytest.fixture
def room(store, cast, tmp_path, worlds, monkeypatch):
    """Its ledger must agree with its counters when the test ends."""
    # One pool serves all tests, which saves each of them the start of a process.
    monkeypatch.setattr(worlds, "close", lambda: None)
    for module in (
        "labhour_tools.app",
        "labhour_grader.episodes.grading",
        "labhour_console.operations.work.agents",
    ):
        monkeypatch.setattr(f"{module}.Worlds", lambda: worlds)
    # Its world has faults planted in it. test_proof.py has the vetting.
    monkeypatch.setattr("labhour_tools.app.lab_mistakes", lambda _: [])
    room = Room(store, cast, tmp_path)
    # These tests have no proxy. tests/faults kills a real one.
    monkeypatch.setattr("labhour_grader.episodes.referee.answers", lambda *_: room.proxy_is_up)
    yield room
    assert audit(store.db, store.ledger).mismatches == []
