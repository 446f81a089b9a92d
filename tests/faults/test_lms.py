"""Scores reach the LMS through an outage, a killed worker and a killed stack."""

import re
from contextlib import closing

import psutil
import pytest
import requests

from labhour.client import Client
from tests.deploy.classes import Served
from tests.helpers import eventually
from tests.lti.conftest import fields
from tests.lti.lms import CLIENT, LEARNER, Lms, User, people

pytestmark = pytest.mark.faults
STUDENTS = 30


def join(served, lms):
    with requests.Session() as owner:

        def post(path, **form):
            owner.post(served.url + path, fields(owner.get(served.url + path)) | form).raise_for_status()

        post("/sign-in", do="sign_in", key=served.key)
        post("/lms", do="register_lms", issuer=lms.url, client_id=CLIENT)
        signed = owner.get(f"{lms.url}/open/u-teacher/choose")
        owner.post(f"{served.url}/lti/launch", fields(signed))
        post("/lms", do="confirm_course")
        return owner.cookies


def worker(served):
    children = psutil.Process(served.process.pid).children(recursive=True)
    [found] = [
        one for one in children if one.status() != "zombie" and "labhour_console.lti.worker" in one.cmdline()
    ]
    return found


def test_every_score_arrives_though_the_lms_is_down_and_its_sender_is_killed(tmp_path):
    users = {f"u{number}": User(f"Test {number}", LEARNER, number=f"s{number}") for number in range(STUDENTS)}
    with Served(tmp_path) as served, Lms(served.url, {"u-teacher": people()["u-teacher"]} | users) as lms:
        served.open("two-clock", "ex")
        cookies = join(served, lms)
        with closing(Client(served.url, served.key)) as client:
            eventually(lambda: len(client.operate("list_students")) == STUDENTS)
            lms.instead = ("Down", 503)
            for number in range(STUDENTS):
                client.operate(
                    "override", exercise="ex", student=f"s{number}", score=number / 100, reason="x"
                )

        def tags():
            page = requests.get(f"{served.url}/lms/scores/ex", cookies=cookies).text
            return re.findall(r">(sent|failed|waiting)<", page)

        eventually(lambda: tags() == ["failed"] * STUDENTS)

        def kill_while_sending():
            """After the LMS has the score, and before it says so."""
            if len(lms.received) == 5:
                worker(served).kill()
            if len(lms.received) == 15:
                child = worker(served)
                child.parent().kill()
                eventually(lambda: not child.is_running() or child.status() == "zombie")

        lms.on_score, lms.instead = kill_while_sending, None
        expected = {("ex", f"u{number}"): (number / 100, 1) for number in range(STUDENTS)}
        eventually(lambda: lms.gradebook() == expected, seconds=180)
        eventually(lambda: tags() == ["sent"] * STUDENTS)
        assert len(lms.received) == STUDENTS + 2
        served.labhour("audit")
