"""One class from roster to verdict: in containers, and from each way of installing the command."""

import csv
import io
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from deploy import ROOT
from deploy.shell import uv
from tests import stand_in_model
from tests.containers import SERVICES
from tests.deploy.classes import Served, copy_checkout, open_session
from tests.helpers import envelope, eventually

AGENT = Path(__file__).with_name("agent.py")
REFERENCE = ROOT / "labs/labhour_labs/two-clock/private/reference"
CLOCKS, ENVELOPES, LOOP = "story-clocks", "story-envelopes", "story-loop"


def run_agent(stack, key, folder, model, *options, expect=0):
    return stack.labhour(
        "run", *options, "--", sys.executable, AGENT, model, key=key, cwd=folder, expect=expect
    )


def an_envelope_without_max_turns_is_refused(stack, key, folder):
    partial = {name: value for name, value in envelope(ENVELOPES).items() if name != "max_turns"}
    (folder / "partial.json").write_text(json.dumps(partial))
    refused = run_agent(stack, key, folder, "fixture", "--json", "--envelope", "partial.json", expect=1)
    assert json.loads(refused.stdout)["errors"] == ["missing:max_turns", "max_turns_outside_class_band"]


def one_agent_runs_on_both_backends(stack, key, folder):
    scripted = json.loads(run_agent(stack, key, folder, "fixture").stdout)
    assert scripted["results"] == [{"sku": "WID-2044", "warehouse": "east", "qty": 12}]
    assert scripted["answer"]
    live = json.loads(run_agent(stack, key, folder, "live").stdout)
    assert live["results"] == [{"sku": "WID-2044", "warehouse": "west", "qty": 0}]
    assert live["answer"] == stand_in_model.ANSWER


def the_envelope_is_enforced(stack, key):
    spent = open_session(stack, key, ENVELOPES, max_turns=8)
    assert [spent.call().status_code for _ in range(8)] == [200] * 8
    ninth = spent.call()
    assert (ninth.status_code, ninth.json()["error"]["code"]) == (400, "turns_exhausted")

    busy = open_session(stack, key, CLOCKS)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(busy.call, "live", "mock:seconds=3")
        eventually(lambda: busy.status()["in_flight"])
        second = busy.call()
    assert (second.status_code, second.json()["error"]["code"]) == (429, "in_flight_exceeded")
    assert first.result().status_code == 200
    return spent


def packets_are_graded(stack, key, folder):
    unfinished = stack.labhour("submit", CLOCKS, folder, key=key, expect=1).stdout
    assert unfinished.startswith("FAIL") and "hint: " in unfinished
    shutil.copytree(REFERENCE, folder, dirs_exist_ok=True)
    assert json.loads(stack.labhour("submit", CLOCKS, folder, "--json", key=key).stdout)["verdict"] == "pass"


def an_agent_is_scored(stack, key, folder):
    stack.labhour("exercise", "open", "tool-loop", "--id", LOOP, "require_server_run=false")
    stack.labhour("start", "tool-loop", folder, key=key)
    shutil.copy(ROOT / "labs/labhour_labs/tool-loop/private/reference/agent.py", folder)
    for how in ([LOOP, "--hand-in"], ["tool-loop", "--offline", "--task", "tool_error"]):
        ran = stack.labhour(
            "eval", *how, "--json", "--", sys.executable, "agent.py", "fixture", key=key, cwd=folder
        )
        assert json.loads(ran.stdout)["score"] == 1


def records(stack):
    rows = csv.reader(io.StringIO(stack.labhour("grades", "export").stdout))
    return [row for row in rows if "story-1" in row], stack.ledger("--student", "story-1")


def play_the_story(stack, folder, restart):
    key, other_key = map(stack.enrol("story-1", "story-2").get, ["story-1", "story-2"])
    stack.open("two-clock", CLOCKS, 'live = "all"')
    stack.labhour("exercise", "open", "session-envelope", "--id", ENVELOPES)
    stack.labhour("start", "two-clock", folder, key=key)
    status = json.loads(stack.labhour("status", "--json", key=key).stdout)
    assert [exercise["live"] for exercise in status["exercises"] if exercise["id"] == CLOCKS] == [True]

    an_envelope_without_max_turns_is_refused(stack, key, folder)
    one_agent_runs_on_both_backends(stack, key, folder)
    spent = the_envelope_is_enforced(stack, key)
    packets_are_graded(stack, key, folder)
    an_agent_is_scored(stack, other_key, folder.with_name("loop"))

    grades, ledger = records(stack)
    assert any("pass" in row for row in grades)
    calls = [event["backend"] for event in ledger if event["kind"] == "call"]
    assert calls == ["fixture"] * 2 + ["live"] * 2 + ["fixture"] * 8 + ["live"]
    assert [event["status"] for event in ledger if event["kind"] == "tool"] == [200, 200]
    assert [event["verdict"] for event in ledger if event["kind"] == "verdict"] == ["fail", "pass"]
    refused = {code for event in ledger if event["kind"] == "refusal" for code in event["codes"]}
    assert {"missing:max_turns", "turns_exhausted", "in_flight_exceeded"} <= refused
    counters = spent.status()

    restart()
    assert records(stack) == (grades, ledger)
    assert spent.status() == counters and counters["turns_used"] == 8
    assert open_session(stack, key, CLOCKS).call().status_code == 200


@pytest.mark.containers
def test_a_class_runs_end_to_end_in_containers(containers, tmp_path):
    assert len({containers.id(service) for service in SERVICES}) == len(SERVICES)
    assert {containers.inspect(service)["State"]["Health"]["Status"] for service in SERVICES} == {"healthy"}

    def restart():
        assert containers.compose("down").returncode == 0
        containers.up()

    play_the_story(containers, tmp_path / "work", restart)


def from_the_wheel(venv, checkout):
    uv("build the wheel", "build", "--wheel", "--out-dir", checkout / "dist", checkout)
    uv("make a venv", "venv", "--python", sys.executable, venv)
    uv("install the wheel", "pip", "install", "--python", venv, *(checkout / "dist").glob("*.whl"))


def from_git_with_pip(venv, checkout):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.edu", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Everything"]):
        subprocess.run([*git, *step], cwd=checkout, check=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run(
        [venv / "bin/pip", "install", "--quiet", "--no-compile", f"git+{checkout.as_uri()}"], check=True
    )


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("install", [from_the_wheel, from_git_with_pip])
def test_an_installed_command_serves_the_same_class_without_the_checkout(install, tmp_path):
    install(tmp_path / "venv", copy_checkout(tmp_path / "checkout"))
    shutil.rmtree(tmp_path / "checkout")
    command = [str(tmp_path / "venv/bin/labhour")]
    with (
        stand_in_model.StandInModel() as model,
        Served(tmp_path, command=command, **stand_in_model.settings(model.url)) as stack,
    ):

        def restart():
            key = stack.key
            assert stack.down() == 0
            stack.up()
            assert stack.key == key

        play_the_story(stack, tmp_path / "work", restart)
