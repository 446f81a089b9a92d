"""What tests of every part share."""

import socket
import time
from contextlib import ExitStack

from labhour_core.labs.catalog import Catalog
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_episodes.attempt import Drawn, Ended
from labhour_episodes.gathering import total
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise


def eventually(condition, seconds=60, ignoring=()):
    """Wait until the condition is true, and return its value."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            value = condition()
        except ignoring as error:
            value = error
        else:
            if value:
                return value
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.02)


def free_ports(count):
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def envelope(exercise="ex", **limits):
    usual = {"max_turns": 8, "local_token_budget": 2000, "timeout_seconds": 20, "max_in_flight": 1}
    return {"exercise_id": exercise, **usual, **limits}


class Cast:
    """Sets up a class straight in the store."""

    def __init__(self, store):
        self.store = store
        self.keys = {}

    def student(self, student_id="student"):
        """The key of a student, who is enrolled on first use."""
        if student_id not in self.keys:
            [(_, key)] = self.store.students.enrol(lambda _: [Student(student_id, f"Test {student_id}")])
            self.keys[student_id] = key
        return self.keys[student_id]

    def exercise(self, exercise_id="ex", lab="two-clock", closes_at=None, **policy):
        """Open an exercise, or replace it, with these keys laid over its lab's policy."""
        policy = Catalog().get(lab).spec.policy.overridden(policy)
        exercise = Exercise(exercise_id, lab, policy, True, self.store.db.now(), closes_at)
        self.store.exercises.save(exercise, "open")
        return exercise

    def session(self, student_id="student", exercise="ex", **limits):
        return self.store.sessions.open(self.student(student_id), envelope(exercise, **limits))

    def events(self, kind, **filters):
        return [event.to_json() for event in self.store.ledger.events(**filters) if event.kind == kind]

    def grade(self, student_id, result, evidence="self_reported"):
        """Stand in for the grader, on the student's next submission."""
        claim = self.store.grading.claim(student_id)
        self.store.attempts.finish(claim, verdict(result, evidence))


def run_agent(store, submission, score, *, hidden=False):
    """Stand in for the sandbox and the grader, with ten episodes of that score."""
    episode = Grade.of([ScoredCheck("zq-check", score, 1)])._replace(
        turns=1, tokens=int(1000 + score * 5000), dollars=0
    )
    episodes = [episode._replace(task=f"zq-{number}", hidden=hidden or None) for number in range(10)]
    store.attempts.advance(submission, Drawn((("zq-0", 1),), frozenset(["zq-0"] * hidden)))
    student = store.attempts.advance(submission, Ended()).student
    grade = total(episodes, 1, lambda _: None)._replace(evidence="server")
    store.attempts.finish(store.grading.claim(student), grade)


def verdict(result, evidence="self_reported"):
    findings = () if result == "pass" else (Finding("sku_pattern", "payload.json", "The sku is wrong."),)
    score, gates = {"pass": 1.0, "fail": 0.0}.get(result), ("shape",) if result == "fail" else ()
    return Grade(
        result, score, ("sku_pattern",) * len(findings), findings, evidence=evidence, failed_gates=gates
    )
