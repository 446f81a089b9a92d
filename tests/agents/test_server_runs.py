"""Agents under `labhour serve --trust-patches`. test_containers.py has the isolation."""

import json
import re
from contextlib import closing

import psutil
import pytest
import requests

from labhour import Client
from labhour_core.labs.packets import pack
from tests.agents.kit import LAB, LOOP, WITH_SDKS, after_waiting
from tests.helpers import envelope, eventually
from tests.worlds.kit import SHOP, write_world


def submitted(course, source, lab="desk", *policy, **files):
    student, exercise = course.student(), course.open(lab, *policy)
    student.write({"agent.py": source, **files})
    return student, exercise, student.submit(exercise)


@pytest.fixture
def midway(course, tmp_path):
    """An attempt whose first episode is running, and goes on once `finish` is called."""
    student, exercise = course.student(), course.open("desk")
    with closing(Client(course.stack.url, student.key)) as client:
        student.client, student.exercise = client, exercise
        student.submission = client.submit(exercise, pack({"agent.py": after_waiting(tmp_path).encode()}))
        student.episode = eventually((tmp_path / "running").read_text, ignoring=FileNotFoundError)

        def finish():
            (tmp_path / "go").touch()
            return client.wait_for(student.submission)

        student.finish = finish
        yield student
        (tmp_path / "go").touch()


def events(course, exercise, kind):
    lines = course.instructor("labhour ledger --exercise", exercise).out.splitlines()
    return [event for event in map(json.loads, lines) if event["kind"] == kind]


def test_the_server_runs_each_task_and_a_regrade_spends_nothing_unless_it_reruns(course):
    student, exercise, verdict = submitted(course, LOOP, "two", "require_server_run=true")
    assert (verdict["verdict"], verdict["score"], verdict["ran_on"]) == ("pass", 1, "server")
    assert sorted(episode["task"] for episode in verdict["episodes"]) == ["again", "damaged"]
    refused = student("labhour eval --json --hand-in", exercise, "--", "python", "agent.py", expect=1)
    assert refused.json["errors"] == ["server_run_required"]

    report = course.instructor("labhour regrade --json", exercise).json
    assert (report["regraded"], len(events(course, exercise, "call"))) == (1, 6)
    report = course.instructor("labhour regrade --rerun --json", exercise).json
    assert (report["regraded"], report["changed"], len(events(course, exercise, "call"))) == (1, [], 12)
    orders = {event["args"]["order_id"] for event in events(course, exercise, "tool")}
    assert len(orders) == 4
    assert course.instructor("labhour audit --json").json["mismatches"] == []


def test_both_sdks_work_unchanged_and_langgraph_fits_beside_them(course):
    assert submitted(course, "import langgraph.prebuilt, langchain_openai\n" + WITH_SDKS)[2]["score"] == 1


def test_an_agent_has_the_laptops_variables_and_files_and_no_real_key(course):
    source = "import os, sys, helper\nprint(sorted(os.environ), os.listdir(), file=sys.stderr)\n"
    source += "print('KEY', os.environ['OPENAI_API_KEY'][4:], file=sys.stderr)"
    student, exercise, verdict = submitted(course, source, **{"helper.py": "", ".notes": "private"})
    seen = verdict["episodes"][0]["stderr"]
    on_laptop = student("labhour eval", exercise, "--", "python", "agent.py", expect=1).err
    names = [word for word in on_laptop.split("'") if word.startswith(("LABHOUR_", "OPENAI_", "ANTHROPIC_"))]
    assert len(names) >= 10 and [name for name in names if name not in seen] == []
    assert "envelope.json" in seen and ".notes" not in seen
    assert "KEY relayed" in seen


def test_a_crash_scores_nothing_and_shows_the_end_of_stderr(course):
    student, exercise = course.student(), course.open("desk")
    student.write({"agent.py": LOOP + "raise KeyError('my own slip')\n"})
    ran = student("labhour submit", exercise, ".", expect=1)
    assert "The agent exited with 1." in ran.out and "score 0%" in ran.out
    assert "| " in ran.out and 'File "agent.py", line' in ran.out and "KeyError: 'my own slip'" in ran.out
    assert "labhour: Your agent is in line." in ran.err or "labhour: Episodes run: 0 of 1." in ran.err


def test_a_missing_import_names_the_module_and_what_is_there(course):
    [finding] = [
        one for one in submitted(course, "import not_here")[2]["findings"] if "import" in one["code"]
    ]
    assert finding["code"] == "import_missing"
    assert all(word in finding["message"] for word in ("not_here", "openai", "anthropic", "requests"))


@pytest.mark.parametrize(
    ("source", "words"),
    [("import time; time.sleep(60)", "at the limit of 1 s"), ("while 1: print('x' * 10**6)", "printing")],
    ids=["hang", "flood"],
)
def test_an_agent_that_is_stopped_scores_nothing(course, source, words):
    verdict = submitted(course, source, "brief")[2]
    assert (verdict["verdict"], verdict["score"]) == ("fail", 0)
    assert any(one["code"] == "agent_stopped" and words in one["message"] for one in verdict["findings"])


def test_what_could_not_run_is_refused_and_costs_no_attempt(course):
    student, exercise = course.student(), course.open("desk", "max_attempts=1")
    student.write({"main.py": LOOP})
    assert "there is no agent.py" in student.submit(exercise)["message"]
    write_world(course.stack.labs, SHOP, name="laptop-only")
    assert student.submit(course.open("laptop-only"))["errors"] == ["hand_in_required"]
    student.write({"agent.py": LOOP})
    assert student.submit(exercise)["score"] == 1
    assert student.submit(exercise)["errors"] == ["attempts_exhausted"]


def test_open_and_doctor_say_which_package_is_missing(course):
    needy = write_world(course.stack.labs, SHOP, name="needy", toml=LAB + 'needs = ["OpenAI", "yaml"]\n')
    exercise = course.open("needy")
    (needy.folder / "lab.toml").write_text('needs = ["no-such-package"]\n' + LAB + 'needs = ["openai"]\n')
    try:
        refused = course.instructor("labhour exercise open needy --id needy-2 --json", expect=1).json
        assert 'LABHOUR_SANDBOX_PACKAGES="no-such-package"' in refused["message"]
        assert "no-such-package" in course.instructor("labhour doctor", expect=None).out
    finally:
        course.instructor("labhour exercise close", exercise)


def test_a_running_agent_is_out_of_reach_and_holds_up_nothing_of_its_students(course, midway):
    assert midway.client.submission(midway.submission)["progress"]["text"] == "Episodes run: 0 of 1."
    route = f"{course.stack.tools_url}/s/{midway.episode}/get_order"
    for key in ("", midway.key, "lhs_relayed"):
        reply = requests.post(route, json={"order_id": "A1"}, headers={"Authorization": f"Bearer {key}"})
        assert reply.json()["error"] != "unknown_order"
    midway.client.open_session(envelope(midway.exercise))
    packets = course.open("two-clock")
    assert midway.client.wait_for(midway.client.submit(packets, pack({})))["verdict"] == "fail"
    course.instructor("labhour exercise close", midway.exercise)
    assert midway.finish()["score"] == 1


def test_a_sandbox_killed_mid_episode_costs_a_rerun_and_gives_one_verdict(course, midway):
    children = psutil.Process(course.stack.process.pid).children()
    [sandbox] = [
        one for one in children if "labhour_sandbox" in one.cmdline() and "--health" not in one.cmdline()
    ]
    sandbox.kill()
    eventually(lambda: events(course, midway.exercise, "episode"))
    assert midway.finish()["score"] == 1
    assert [event["verdict"] for event in events(course, midway.exercise, "episode")] == ["error", "pass"]
    assert len(events(course, midway.exercise, "verdict")) == 1


def test_copies_are_flagged_for_staff_and_fail_nobody(course):
    (course.stack.labs / "desk/private/reference").mkdir(exist_ok=True)
    (course.stack.labs / "desk/private/reference/agent.py").write_text(LOOP)
    exercise, other = course.open("desk"), "import sys\n" + LOOP.replace("while True", "for _ in range(9)")
    renamed = "# mine\n" + other.replace("tools_url", "base").replace("    ", "  ")
    sources = {"reference": LOOP, "author": other, "partner": other, "copier": renamed}
    students = {role: course.student() for role in sources}
    course.instructor("labhour exercise pair", exercise, students["author"].id, students["partner"].id)
    for role, student in students.items():
        student.write({"agent.py": sources[role]})
        verdict = student.submit(exercise)
        assert verdict["score"] == 1 and "cop" not in json.dumps(verdict).replace(student.id, "")
    roles = {student.id: role for role, student in students.items()}
    found = {
        roles[row["student"]]: (row["reference"], sorted(roles[one["student"]] for one in row["same_as"]))
        for row in course.instructor("labhour grades copies --json", exercise).json["copies"]
    }
    assert found == {
        "reference": (True, []),
        "author": (False, ["copier"]),
        "partner": (False, ["copier"]),
        "copier": (False, ["author", "partner"]),
    }
    assert "the reference" in course.instructor("labhour grades copies", exercise).out
    students["copier"]("labhour grades copies", exercise, expect=1)


def test_an_outage_of_the_upstream_is_tried_again_on_its_seed_and_then_left_to_staff(course, tmp_path):
    by_hand = """
import json, os, re, urllib.request as web
def call(tool, **args):
    return json.load(web.urlopen(os.environ["LABHOUR_TOOLS_URL"] + tool, json.dumps(args).encode()))
order = re.search(r"A\\d+", os.environ["LABHOUR_PROMPT"])[0]
call("/refund", order_id=order, **call("/get_order", order_id=order))
"""
    source = (
        f"if __import__('os').path.exists({str(tmp_path / 'mended')!r}): exec({by_hand!r}); quit()\n{LOOP}"
    )
    student, exercise, verdict = submitted(course, source, "desk", "live=all", "max_attempts=1")
    assert (verdict["verdict"], verdict["reasons"][0]) == ("error", "tries_exhausted")
    (tmp_path / "mended").touch()
    told = course.instructor("labhour room retry --reason mended", exercise, student.id).out
    assert told == f"The server runs the erred episodes of these again: {student.id}.\n"
    with closing(Client(course.stack.url, student.key)) as client:
        assert client.wait_for(verdict["submission"])["score"] == 1
    # The first is the probe.
    assert [one["verdict"] for one in events(course, exercise, "episode")] == ["error"] * (1 + 3) + ["pass"]
    assert len({one["prompt_sha256"] for one in events(course, exercise, "call") if "attempt" in one}) == 1


def test_the_upload_box_takes_an_agent_and_the_pages_show_progress_and_copies(course, midway):
    def signed_in(key):
        browser = requests.Session()
        token = re.search(r'name="csrf_token" value="([^"]+)"', browser.get(f"{url}/sign-in").text)[1]
        page = browser.post(f"{url}/sign-in", {"csrf_token": token, "key": key, "do": "sign_in"})
        return browser, re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]

    url = course.stack.url
    browser, token = signed_in(midway.key)
    with browser:
        assert "Episodes run: 0 of 1." in browser.get(f"{url}/submissions/{midway.submission}").text
        assert "The server runs <code>python agent.py" in browser.get(f"{url}/work/{midway.exercise}").text
        form, files = {"csrf_token": token, "do": "submit"}, {"files": ("agent.py", "1 / 0")}
        page = browser.post(f"{url}/work/{midway.exercise}", form, files=files)
        assert "Your agent is in line." in page.text
        midway.finish()
        assert midway.client.wait_for(page.url.rpartition("/")[2])["score"] == 0
        assert "ZeroDivisionError" in browser.get(page.url).text
    with signed_in(course.stack.key)[0] as staff:
        assert "None is flagged." in staff.get(f"{url}/exercises/{midway.exercise}/copies").text
