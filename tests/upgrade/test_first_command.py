"""The first release's command and Client, against this release's class."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from labhour_console import first_release
from tests.store.calls import refusal_of
from tests.upgrade.release import ACCEPTS

SMALLEST = 'title = "T"\nprompt = "P"\npacket.files = ["a"]\n[[checks]]\ngate = "shape"\n'
FIVE = ("two-clock", "session-envelope", "tool-receipt", "dual-run", "tryout-plate")


@pytest.fixture(scope="module")
def key(first, upgraded):
    return first.json(upgraded, "roster", "add", "old", "Keeps the first command")[0]["key"]


def test_what_it_accepts_is_as_it_says_itself(first):
    kept = Path(first_release.__file__).with_name("accepts.json")
    assert json.loads(kept.read_text()) == json.loads(first.script(ACCEPTS))


@pytest.mark.parametrize("lab", FIVE)
def test_a_student_starts_checks_and_submits_each_lab(first, upgraded, key, lab, tmp_path):
    exercise = "lab-hour-03" if lab == "session-envelope" else f"old-{lab}"
    first.run(upgraded, "exercise", "open", lab, "--id", exercise)
    first.run(upgraded, "start", lab, tmp_path, "--exercise", exercise, key=key)
    shutil.copytree(first.reference(lab), tmp_path, dirs_exist_ok=True)
    first.run(upgraded, "check", lab, ".", key=key, cwd=tmp_path)
    assert first.json(upgraded, "submit", exercise, tmp_path, key=key)["verdict"] == "pass"
    assert exercise in first.run(upgraded, "status", key=key)


def test_a_student_runs_and_traces_sessions(first, upgraded, key, tmp_path):
    def run(*words):
        return first.run(upgraded, *words, key=key, cwd=tmp_path)

    first.run(upgraded, "exercise", "open", "dual-run", "--id", "old-runs")
    run("login", upgraded.url, key)
    run("start", "dual-run", ".", "--exercise", "old-runs")
    run("dual-run", "--", sys.executable, "agent_runner.py")
    run("run", "--", sys.executable, "agent_runner.py", "--out", "own.json")
    events = first.json(upgraded, "ledger", "--exercise", "old-runs")
    session = [event["session"] for event in events if event["kind"] == "session"][-1]
    for form in ("two-clock", "turn", "run"):
        run("trace", session, "--as", form, "--out", f"{form}.json")
    assert run("fingerprint", "run.json").split()[0] == run("fingerprint", "own.json").split()[0]
    assert "old" in first.run(upgraded, "overlap", "--exercise", "old-runs")
    run("logout")


INSTRUCTOR = """
exercise open two-clock live=all --id own --closes-at 2099-01-01T10:00
roster add d1 Desk
roster add d2 Desk
roster list
exercise list
exercise set own calls_per_minute=200
exercise extend own d1 --minutes 5
exercise pair own d1 d2
exercise show own
room show --exercise two-clock
room timeline s1 --exercise two-clock
room top-up own d1 --turns 2 --reason asked
room free d1 --reason stuck
room volunteer own d1 --reason asked
room pause --off --reason resumed
room fixture-only --off --reason mended
room timezone
roster reissue d1 --reason lost
roster revoke d2
grades override own d1 0.5 --reason shown
grades list
grades submissions two-clock s1
grades export --format canvas
grades export --format moodle
regrade own
exercise close own
doctor
backup class.backup
rehearse --students 2
"""


def test_an_instructor_keeps_each_command(first, upgraded):
    for command in INSTRUCTOR.strip().splitlines():
        assert first.run(upgraded, *command.split())


def test_a_world_lab_asks_for_an_upgrade(first, upgraded, key):
    first.run(upgraded, "exercise", "open", "desk", "--id", "a-world")
    assert "a-world" in first.run(upgraded, "status", key=key)
    assert "needs a newer labhour" in first.run(upgraded, "start", "desk", key=key, expect=1)
    assert upgraded.labhour("start", "desk", key=key)


@pytest.mark.parametrize(
    "change",
    [
        'options = "private/options.toml"',
        "options = { unheard_of = 1 }",
        'lab_files = { card = "private/card.json" }',
        '[[checks]]\ngate = "answers"',
    ],
)
def test_a_check_that_it_cannot_run_asks_for_an_upgrade(change):
    assert first_release.readable_toml("mine", SMALLEST.encode()) == SMALLEST.encode()
    assert refusal_of(first_release.readable_toml, "mine", f"{SMALLEST}{change}".encode()) == "upgrade_needed"


def test_points_and_new_policy_keys_are_left_out():
    plain = f"policy.allowance.turns = 3\n{SMALLEST}"
    richer = f'policy.pass_mark = 0.5\npolicy.allowance.dollars = 1\n{plain}points = 2\nname = "Shape"'
    served = [first_release.readable_toml("mine", text.encode()).decode() for text in (plain, richer)]
    assert tomllib.loads(served[0]) == tomllib.loads(served[1])
