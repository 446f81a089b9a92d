"""Time spent waiting on the stack is not the agent's."""

import signal
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from labhour import Client
from labhour_core.labs.packets import pack
from tests.agents.kit import LAB, LOOP, after_waiting
from tests.helpers import eventually
from tests.worlds.kit import SHOP, write_world

SLOW = """
@world.tool
def ponder(db):
    __import__("time").sleep(1.2)
"""
SECONDS = 3


@contextmanager
def standing_still(stack, service):
    [top] = [
        one
        for one in psutil.Process(stack.process.pid).children()
        if service in " ".join(one.cmdline()) and "--health" not in one.cmdline()
    ]
    processes = [top, *top.children(recursive=True)]
    for one in processes:
        one.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for one in processes:
            one.send_signal(signal.SIGCONT)


def at_work(course, source):
    write_world(course.stack.labs, SHOP, SLOW, name="patient", toml=LAB + f"seconds = {SECONDS}\n")
    student, exercise = course.student(), course.open("patient")
    client = Client(course.stack.url, student.key)
    return client, client.submit(exercise, pack({"agent.py": source.encode()}))


@pytest.mark.parametrize("service", ["labhour_tools", "labhour_proxy", "labhour_grader"])
def test_a_right_agent_scores_1_though_a_service_stands_still_for_longer_than_it_may_run(
    course, tmp_path, service
):
    client, submission = at_work(course, after_waiting(tmp_path))
    with closing(client):
        session = eventually((tmp_path / "running").read_text, ignoring=FileNotFoundError)
        with standing_still(course.stack, service):
            (tmp_path / "go").touch()
            time.sleep(SECONDS + 1)
        [episode] = client.wait_for(submission)["episodes"]
    assert (episode["score"], episode["session"]) == (1, session)


def test_a_slow_tool_is_not_the_agents_time_and_a_large_request_is_not_our_fault(course):
    more = """
for _ in range(3):
    post(tools_url + "/ponder", {})
post(tools_url + "/refund", {"order_id": "another", "cents": 1})
for route in ("/models", "/session", "/chat/completions"):
    try:
        post(os.environ["OPENAI_BASE_URL"] + route, "x" * 4_000_000)
    except OSError:
        pass
"""
    client, submission = at_work(course, LOOP + more)
    with closing(client):
        verdict = client.wait_for(submission)
        events = client.session_events(verdict["episodes"][0]["session"])
    assert (verdict["score"], verdict["reasons"]) == (0, ["never_allowed"])
    assert "fault" not in {event["kind"] for event in events}
