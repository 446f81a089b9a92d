"""Simulated students who call and submit without a break, and note what the class promised them."""

import difflib
import hashlib
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import requests

from labhour.client import Client
from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.catalog import Catalog
from labhour_core.labs.packets import pack
from tests.containers import docker
from tests.deploy.classes import open_session
from tests.gates.kit import select

STALL_SECONDS = 90
GENEROUS = 'live = "all"\nallowance = { turns = 100000, tokens = 10000000 }'


def reference_packet(name, **replaced):
    lab = Catalog().get(name)
    files = lab.files("starter") | lab.files("private/reference") | replaced
    return pack(select(lab, files))


def slow_patch(seconds):
    """A right answer that keeps the grader and the sandbox busy for long enough to be caught at it."""
    before = Catalog().get("tryout-plate").files("starter")["clamp_span.py"].decode()
    after = (
        f"import time\n\ntime.sleep({seconds})\n\n\ndef clamp_span(start, end, limit):\n"
        "    if end < start or limit < 0:\n        raise ValueError\n"
        "    return min(end, start + limit) - start\n"
    )
    lines = [text.splitlines(keepends=True) for text in (before, after)]
    diff = "".join(difflib.unified_diff(*lines, "a/clamp_span.py", "b/clamp_span.py"))
    return reference_packet("tryout-plate", **{"run/diff.patch": diff.encode()})


def a_patch_is_running(sandbox_id):
    """Jobs are the sandbox's only processes that are not root's."""
    rows = docker("top", sandbox_id, "-o", "pid,uid").splitlines()[1:]
    return any(row.split()[1] != "0" for row in rows)


def while_progressing(condition, progress):
    """Wait for the condition however long it takes, unless `progress()` stands still."""
    seen, look_at = None, 0
    while not condition():
        if time.monotonic() > look_at:
            seen, before = progress(), seen
            assert seen != before, f"no progress beyond {seen} in {STALL_SECONDS} s"
            look_at = time.monotonic() + STALL_SECONDS
        time.sleep(0.2)


def verdicts_given(stack):
    logs = subprocess.run(["docker", "logs", stack.id("grader")], capture_output=True, check=True)
    return (logs.stdout + logs.stderr).count(b'"graded"')


def sha256(prompt):
    return hashlib.sha256(prompt.encode()).hexdigest()


class Student:
    def __init__(self, stack, id, key, exercise, packet):
        self.stack, self.id, self.key, self.exercise, self.packet = stack, id, key, exercise, packet
        self.session = None
        self.calls = 0
        self.answered = {}
        """Each answered prompt's hash, and when it was sent."""
        self.acknowledged = {}
        """Each acknowledged submission's id, and when it was sent."""
        self.statuses = set()

    def work(self, stop, held):
        pace = random.Random(self.id)
        submit_at = time.monotonic() + pace.uniform(0, 15)
        while not stop.wait(pace.uniform(1, 3)):
            try:
                self.call()
            except requests.HTTPError as refused:
                self.statuses.add(refused.response.status_code)
            except requests.RequestException:
                pass
            if time.monotonic() > submit_at and not held.locked():
                self.submit()
                submit_at = time.monotonic() + pace.uniform(10, 20)

    def call(self):
        if not self.session:
            limits = {"max_turns": 30, "local_token_budget": 50_000, "timeout_seconds": 10}
            self.session = open_session(self.stack, self.key, self.exercise, **limits)
        self.calls += 1
        prompt, sent = f"mock:seconds=0.2 then answer call {self.calls} of {self.id}", time.time()
        reply = self.session.call("live", prompt)
        self.statuses.add(reply.status_code)
        if reply.ok:
            self.answered[sha256(prompt)] = sent
        elif reply.status_code == 400:
            assert reply.json()["error"]["code"] == "turns_exhausted", reply.text
            self.session = None

    def submit(self):
        sent = time.time()
        try:
            self.acknowledged[submit(self.stack, self.key, self.exercise, self.packet)] = sent
        except Refusal as refusal:
            self.statuses.add(refusal.status)
        except Unchecked as cause:
            assert cause.code in ("stack_unreachable", "store_unavailable"), cause.message


def submit(stack, key, exercise, packet):
    with closing(Client(stack.url, key)) as client:
        return client.submit(exercise, packet)


def verdict_of(stack, key, submission):
    with closing(Client(stack.url, key)) as client:
        return client.wait_for(submission)


@contextmanager
def at_work(students):
    """Gives a lock. While it is held the students call, and hand nothing in."""
    stop, held = threading.Event(), threading.Lock()
    with ThreadPoolExecutor(len(students)) as pool:
        working = [pool.submit(student.work, stop, held) for student in students]
        try:
            yield held
        finally:
            stop.set()
            for one in working:
                one.result()
