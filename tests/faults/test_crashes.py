"""Each container is killed in turn, and Redis is cut off, while 60 simulated students call and submit."""

import os
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from functools import partial
from types import SimpleNamespace

import pytest

from labhour.client import Client
from labhour_store.keys import key
from tests.containers import docker
from tests.deploy.classes import open_session
from tests.faults import crowd
from tests.helpers import eventually

# Each wait ends when progress does. The timeout is only for a command that hangs.
pytestmark = [pytest.mark.faults, pytest.mark.timeout(3600)]

STUDENTS = 60
SLOTS = 8
CUT_SECONDS = 10


def cut_redis_off(stack):
    network, redis = f"{stack.name}_store", stack.id("redis")
    docker("network", "disconnect", network, redis)
    time.sleep(CUT_SECONDS)
    docker("network", "connect", "--alias", "redis", network, redis)


def enrol_crowd(stack):
    """One in four hands in a patch, which needs the sandbox."""
    labs = {"clocks": "two-clock", "plate": "tryout-plate"}
    for exercise, lab in labs.items():
        stack.open(lab, exercise, crowd.GENEROUS)
    packets = {exercise: crowd.reference_packet(lab) for exercise, lab in labs.items()}
    keys = stack.enrol(*(f"crowd-{number}" for number in range(STUDENTS)))
    exercises = ["plate", "clocks", "clocks", "clocks"] * STUDENTS
    return [
        crowd.Student(stack, id, student_key, exercise, packets[exercise])
        for (id, student_key), exercise in zip(keys.items(), exercises, strict=False)
    ]


def still_unserved(students, since):
    """The students who have had no answer, and one more until the console has taken a packet."""
    unanswered = sum(max(list(student.answered.values()), default=0) <= since for student in students)
    return unanswered + all(max(list(one.acknowledged.values()), default=0) <= since for one in students)


def wait_until_served(students, since):
    left = partial(still_unserved, students, since)
    crowd.while_progressing(lambda: not left(), left)


@pytest.fixture(scope="module")
def aftermath(containers):
    stack, students = containers, enrol_crowd(containers)
    slow = crowd.Student(stack, "slow", stack.enrol("slow")["slow"], "plate", crowd.slow_patch(1))
    faults = {
        f"kill {service}": partial(stack.kill, service)
        for service in ("proxy", "grader", "sandbox", "console", "redis")
    } | {"cut redis off": partial(cut_redis_off, stack)}
    timeline, sandbox = {}, stack.id("sandbox")
    while_grading = partial(crowd.while_progressing, progress=partial(crowd.verdicts_given, stack))
    with crowd.at_work(students) as no_handing_in:
        wait_until_served(students, 0)
        for name, fault in faults.items():
            slow.submit()
            while_grading(partial(crowd.a_patch_is_running, sandbox))
            began = time.time()
            fault()
            back = time.time()
            wait_until_served(students, back)
            timeline[name] = SimpleNamespace(began=began, back=back, served=time.time())
            # A machine that grades more slowly than they hand in would otherwise never catch up.
            with no_handing_in:
                while_grading(partial(is_settled, stack, slow, slow.acknowledged))
    students.append(slow)
    assert len(slow.acknowledged) == len(faults)
    # One whose reply a fault swallowed is recorded too. It has no job, and waits for the sweep.
    recorded = [event for event in stack.ledger() if event["kind"] == "submission"]
    for student in students:
        ids = [event["submission"] for event in recorded if event["student"] == student.id]
        while_grading(partial(is_settled, stack, student, ids))
    eventually(lambda: not any(s.session and s.session.status()["in_flight"] for s in students))
    events = defaultdict(list)
    for event in stack.ledger():
        if event["student"] in {student.id for student in students}:
            events[event["kind"]].append(event)
    return SimpleNamespace(students=students, timeline=timeline, events=events)


def is_settled(stack, student, ids):
    with closing(Client(stack.url, student.key)) as client:
        found = [client.submission(id) for id in ids]
    return all(not one["pending"] and "sandbox_unavailable" not in one["verdict"]["reasons"] for one in found)


def seconds(event):
    return datetime.fromisoformat(event["at"]).timestamp()


def test_every_acknowledged_submission_has_exactly_one_verdict(aftermath):
    recorded = [event["submission"] for event in aftermath.events["submission"]]
    assert {id for student in aftermath.students for id in student.acknowledged} <= set(recorded)
    # While the sandbox is down a patch gets `error`, which says that it will be graded again.
    given = [event for event in aftermath.events["verdict"] if event["reasons"] != ["sandbox_unavailable"]]
    assert Counter(event["submission"] for event in given) == dict.fromkeys(recorded, 1)
    assert {event["verdict"] for event in given} == {"pass"}


def test_grading_takes_up_what_each_fault_caught_ungraded(aftermath, capsys):
    """How long that took is printed. It depends on the machine, so it is not asserted."""
    graded = {event["submission"]: seconds(event) for event in aftermath.events["verdict"]}
    sent = {event["submission"]: seconds(event) for event in aftermath.events["submission"]}
    waits = {
        name: max(0, *(graded[id] - fault.back for id in sent if sent[id] <= fault.back))
        for name, fault in aftermath.timeline.items()
    }
    with capsys.disabled():
        calls, load = len(aftermath.events["call"]), os.getloadavg()[0]
        print(f"\n{calls} calls, {len(sent)} submissions, load average {load:.1f}. In seconds:")
        print(f"{'':<14} {'away':>5} {'then all served':>16} {'last verdict':>13}")
        for name, fault in aftermath.timeline.items():
            away, served = fault.back - fault.began, fault.served - fault.back
            print(f"{name:<14} {away:>5.1f} {served:>16.1f} {waits[name]:>13.1f}")
    for name, fault in aftermath.timeline.items():
        assert any(sent[id] <= fault.back and graded[id] >= fault.began for id in sent), name
    assert graded.keys() == sent.keys()


def test_every_call_that_was_answered_or_reached_upstream_has_exactly_one_event(aftermath, containers):
    outcomes = {event["prompt_sha256"]: event["outcome"] for event in aftermath.events["call"]}
    assert len(outcomes) == len(aftermath.events["call"])
    assert "abandoned" in outcomes.values(), "no call was in flight when the proxy was killed"
    answered = {prompt for student in aftermath.students for prompt in student.answered}
    assert answered <= outcomes.keys()

    upstream = docker("logs", containers.id("model")).split()
    assert len(upstream) == len(set(upstream))
    metered = {event["prompt_sha256"] for event in containers.ledger() if event["kind"] == "call"}
    assert answered <= set(upstream) <= metered


def test_no_student_saw_an_internal_error(aftermath):
    statuses = {status for student in aftermath.students for status in student.statuses}
    assert 503 in statuses and statuses <= {200, 400, 429, 503}


def test_no_slot_is_leaked(aftermath, containers):
    """All the slots can be held at once: had one leaked, a call would queue for as long as another runs."""
    chosen = aftermath.students[:SLOTS]
    sessions = [open_session(containers, student.key, student.exercise) for student in chosen]
    with ThreadPoolExecutor(SLOTS) as pool:
        replies = pool.map(
            lambda number: sessions[number].call("live", f"mock:seconds=5 in {number}"), range(SLOTS)
        )
        assert [reply.status_code for reply in replies] == [200] * SLOTS
    calls = [event for event in containers.ledger() if event["kind"] == "call"][-SLOTS:]
    assert [call["t_queue_ms"] for call in calls] == [0] * SLOTS


def test_audit_agrees_and_notices_a_counter_that_was_tampered_with(aftermath, containers):
    containers.labhour("audit")
    student = aftermath.students[0]
    account = key("account", student.exercise, student.id)
    containers.exec("redis", "redis-cli", "hincrby", account, "tokens", "-1")
    try:
        report = containers.labhour("audit", expect=1)
    finally:
        containers.exec("redis", "redis-cli", "hincrby", account, "tokens", "1")
    assert student.id in report.stdout + report.stderr
