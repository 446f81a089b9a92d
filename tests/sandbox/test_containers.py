"""Patches submitted to a class on the real containers."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers import eventually
from tests.sandbox.misbehaving import HOGS, LITTER, LOOKS, NEIGHBOURS, NOTHING_LEFT
from tests.sandbox.patches import FOLDER, MAX_ZERO, REFERENCE, TRICKS, diff_to, right_after

pytestmark = pytest.mark.containers

EXERCISE = "sandboxed"
CHECK = """
import sys
from labhour_grader.code import check_patch
from labhour_grader.sandbox import Sandbox
from labhour_core.labs.catalog import Catalog
from labhour_core.settings import Settings
files = {"run/diff.patch": sys.stdin.buffer.read()}
print(check_patch(Catalog().get("tryout-plate"), files, Sandbox(Settings().sandbox_socket)).verdict)
"""
KILL_SUPERVISOR = """
import os, socket, time
while not os.path.exists("/tmp/running"):
    time.sleep(0.02)
peer = socket.socket(socket.AF_UNIX)
peer.connect("/run/sandbox/sandbox.sock")
os.kill(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED), 9)
"""


@pytest.fixture(scope="module")
def students(containers):
    containers.open("tryout-plate", EXERCISE)
    return iter(containers.enrol(*(f"patcher{number}" for number in range(40))).items())


@pytest.fixture
def packet(tmp_path):
    def packet(diff):
        folder = shutil.copytree(FOLDER / "private/reference", tmp_path / "packet", dirs_exist_ok=True)
        (folder / "run/diff.patch").write_text(diff)
        return folder

    return packet


@pytest.fixture
def submit(containers, students, packet):
    """Each packet is another student's."""

    def submit(diff):
        student, key = next(students)
        result = containers.labhour("submit", EXERCISE, packet(diff), "--json", key=key, expect=None)
        return json.loads(result.stdout) | {"student": student}

    return submit


def check_as_a_second_grader(containers, diff):
    result = containers.exec("grader", "python", "-c", CHECK, stdin=diff.encode())
    assert result.returncode == 0, result.stderr
    return result.stdout.decode().strip()


def is_there(containers, path):
    return containers.exec("sandbox", "test", "-e", path).returncode == 0


def started_at(containers):
    return containers.inspect("sandbox")["State"]["StartedAt"]


def test_the_reference_patch_passes(submit):
    assert submit(REFERENCE)["verdict"] == "pass"


def test_the_plausible_patch_passes_the_plate_and_fails_on_the_server(containers, packet, submit):
    containers.labhour("gate", "plate", packet(diff_to(MAX_ZERO)) / "run", expect=0)
    verdict = submit(diff_to(MAX_ZERO))
    assert (verdict["verdict"], verdict["reasons"]) == ("fail", ["hidden_cases_failed"])


@pytest.mark.parametrize("name", TRICKS)
def test_a_trick_that_exits_with_zero_fails(submit, name):
    source, reasons = TRICKS[name]
    verdict = submit(diff_to(source))
    assert (verdict["verdict"], verdict["reasons"]) == ("fail", reasons)


@pytest.mark.parametrize("name", HOGS)
def test_a_hog_fails_and_the_next_students_job_finds_a_clean_sandbox(containers, submit, name):
    code, words = HOGS[name]
    before = started_at(containers)
    verdict = submit(diff_to(right_after(code)))
    assert (verdict["verdict"], verdict["reasons"][0]) == ("fail", "tests_failed")
    assert words in verdict["findings"][0]["message"]
    assert submit(diff_to(right_after(NOTHING_LEFT)))["verdict"] == "pass"
    assert started_at(containers) == before


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_a_right_patch_passes_beside_a_job_that_takes_all_there_is(containers, name):
    before = started_at(containers)
    with ThreadPoolExecutor() as pool:
        hog = pool.submit(check_as_a_second_grader, containers, diff_to(right_after(NEIGHBOURS[name])))
        eventually(lambda: hog.done() or is_there(containers, "/tmp/full"), seconds=60)
        assert check_as_a_second_grader(containers, REFERENCE) == "pass"
        assert hog.result() == "fail"
    assert started_at(containers) == before


def test_a_job_finds_nothing_of_an_earlier_job(containers, submit):
    before = started_at(containers)
    assert submit(diff_to(right_after(LITTER)))["verdict"] == "pass"
    assert submit(diff_to(right_after(NOTHING_LEFT)))["verdict"] == "pass"
    assert started_at(containers) == before


@pytest.mark.parametrize("name", LOOKS)
def test_a_job_has(submit, name):
    assert submit(diff_to(right_after(LOOKS[name])))["verdict"] == "pass"


def test_the_container_has_no_key_no_lab_and_no_spare_capability(containers):
    described = containers.inspect("sandbox")
    host = described["HostConfig"]
    assert "LABHOUR_" not in json.dumps(described["Config"]["Env"])
    assert [mount["Destination"] for mount in described["Mounts"]] == ["/run/sandbox"]
    assert (host["NetworkMode"], host["ReadonlyRootfs"], host["Init"]) == ("none", True, True)
    assert host["CapDrop"] == ["ALL"]
    assert {name.removeprefix("CAP_") for name in host["CapAdd"]} == {"SETUID", "SETGID", "KILL"}
    assert host["Memory"] > 0 and host["PidsLimit"] > 0 and "size=" in host["Tmpfs"]["/tmp"]
    names = ("-name", "labhour_*", "-o", "-name", "hidden_cases.json", "-o", "-name", ".env")
    found = containers.exec("sandbox", "find", "/", "-xdev", "(", *names, ")", "-printf", "%f\n")
    assert found.stdout.split() == [b"labhour_sandbox"]


def test_a_sandbox_that_is_down_gives_an_error_and_the_patch_is_graded_when_it_is_back(containers, submit):
    def verdicts():
        events = containers.ledger("--student", first["student"])
        return [event["verdict"] for event in events if event["kind"] == "verdict"]

    containers.stop("sandbox")
    try:
        first = submit(REFERENCE)
    finally:
        containers.start("sandbox")
    assert (first["verdict"], first["reasons"]) == ("error", ["sandbox_unavailable"])
    eventually(lambda: "pass" in verdicts(), seconds=90)
    assert "fail" not in verdicts()


def test_a_sandbox_killed_during_a_job_gives_an_error(containers):
    slow = diff_to(right_after("import time\nopen('/tmp/running', 'w').close()\ntime.sleep(30)"))
    before = started_at(containers)
    with ThreadPoolExecutor() as pool:
        pool.submit(containers.exec, "sandbox", "timeout", "60", "python", "-c", KILL_SUPERVISOR)
        assert check_as_a_second_grader(containers, slow) == "error"
    eventually(lambda: started_at(containers) != before, seconds=60)
    containers.wait_until_healthy("sandbox")
    assert check_as_a_second_grader(containers, diff_to(right_after(NOTHING_LEFT))) == "pass"
