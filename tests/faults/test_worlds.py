"""Each container is killed in the middle of episodes, on a laptop, on the server and in a final run."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from labhour.client import Client
from labhour_core.labs.packets import pack
from tests.agents.kit import LAB, LOOP
from tests.faults import crowd
from tests.helpers import eventually
from tests.worlds.kit import SHOP, write_world

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1800)]

SERVICES = ("tools", "proxy", "redis", "grader", "sandbox")
EXERCISE, FINAL = "shaky", "shaky-final"
GO_IN_SANDBOX = "/tmp/go-on"
# A right agent that retries nothing. It keeps calling both servers until it is told to go on.
BUSY = """\
import json, os, re, time, urllib.request
order = json.dumps({{"order_id": re.search(r"A\\d+", os.environ["LABHOUR_PROMPT"])[0]}}).encode()
key = {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
models = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/models", None, key)
while not os.path.exists({go!r}):
    urllib.request.urlopen(os.environ["LABHOUR_TOOLS_URL"] + "/get_order", order).read()
    print(os.environ["LABHOUR_SESSION"], file=open("acknowledged", "a"), flush=True)
    urllib.request.urlopen(models).read()
    time.sleep(0.2)
"""


def hand_in(stack, key, folder):
    """As a student does: again, if the verdict is `error`. Gives every verdict that they were shown."""
    line, verdicts = ("eval", EXERCISE, "--hand-in", "--json", "--", "python", "agent.py"), []
    while not verdicts or (verdicts[-1] == "error" and len(verdicts) < 4):
        verdicts.append(json.loads(stack.labhour(*line, key=key, cwd=folder, expect=None).stdout)["verdict"])
        eventually((folder / "go").exists, seconds=600)
    return verdicts


def work_through_a_kill(stack, staff, service, folder):
    on_laptop, on_server = f"laptop-{service}", f"server-{service}"
    keys = stack.enrol(on_laptop, on_server)
    (folder / "agent.py").write_text(BUSY.format(go="go") + LOOP)
    packet = pack({"agent.py": (BUSY.format(go=GO_IN_SANDBOX) + LOOP).encode()})

    def callers(exercise, attempt=""):
        events = map(
            json.loads, b"".join(staff.download("instructor", "ledger", exercise=exercise)).splitlines()
        )
        return {
            event["student"]
            for event in events
            if event["kind"] == "tool" and event.get("attempt", "").startswith(attempt)
        }

    with ThreadPoolExecutor() as pool:
        shown = pool.submit(hand_in, stack, keys[on_laptop], folder)
        try:
            upload = crowd.submit(stack, keys[on_server], EXERCISE, packet)
            staff.operate("start_final", exercise=FINAL, student=f"final-{service}")
            eventually(lambda: keys.keys() <= callers(EXERCISE), seconds=120)
            eventually(lambda: f"final-{service}" in callers(FINAL, "final-"), seconds=120)
            stack.kill(service)
            stack.wait_until_healthy(service)
        finally:
            (folder / "go").touch()
            eventually(lambda: stack.exec("sandbox", "touch", GO_IN_SANDBOX).returncode == 0)
        verdict = staff.wait_for(upload)
        stack.labhour("grades", "final", FINAL, "--student", f"final-{service}")
    stack.exec("sandbox", "rm", GO_IN_SANDBOX)
    return SimpleNamespace(
        shown=shown.result(),
        acknowledged=Counter((folder / "acknowledged").read_text().split()),
        upload=upload,
        packet=packet,
        verdict=verdict,
    )


def upload_for_a_final_run(stack, staff):
    stack.open(FINAL, FINAL, "calls_per_minute = 2000")
    packet = pack({"agent.py": (BUSY.format(go=GO_IN_SANDBOX) + LOOP).encode()})
    stack.exec("sandbox", "touch", GO_IN_SANDBOX)
    for key in stack.enrol(*(f"final-{service}" for service in SERVICES)).values():
        staff.wait_for(crowd.submit(stack, key, FINAL, packet))
    stack.exec("sandbox", "rm", GO_IN_SANDBOX)
    stack.labhour("exercise", "close", FINAL)


@pytest.fixture(scope="module")
def staff(containers):
    with closing(Client(containers.url, containers.key)) as client:
        yield client


@pytest.fixture(scope="module")
def after(containers, staff, tmp_path_factory):
    write_world(containers.labs, SHOP, name="shaky", toml=LAB + "seconds = 300\n")
    hidden = 'world.task(name="one", hidden=True)(damaged)\nworld.task(name="two", hidden=True)(damaged)'
    write_world(containers.labs, SHOP, hidden, name=FINAL, toml=LAB + "seconds = 300\n")
    for path in containers.labs.rglob("*"):
        path.chmod(0o755)
    containers.open(
        "shaky",
        EXERCISE,
        'record = "full"\nmax_attempts = 1\ncalls_per_minute = 2000\nrequire_server_run = false',
    )
    upload_for_a_final_run(containers, staff)
    kills = {
        service: work_through_a_kill(containers, staff, service, tmp_path_factory.mktemp(service))
        for service in SERVICES
    }
    return SimpleNamespace(kills=kills, events=containers.ledger("--exercise", EXERCISE))


def events(after, kind, student=None):
    return [one for one in after.events if one["kind"] == kind and student in (None, one["student"])]


@pytest.mark.parametrize("service", SERVICES)
def test_an_attempt_from_a_laptop_is_never_failed_and_ends_with_full_marks(after, service):
    *before, last = after.kills[service].shown
    assert (set(before) - {"error"}, last) == (set(), "pass")


@pytest.mark.parametrize("service", SERVICES)
def test_an_uploaded_agent_is_run_again_and_gets_one_verdict(after, service):
    student = f"server-{service}"
    assert after.kills[service].verdict["score"] == 1
    *spoiled, last = [one["verdict"] for one in events(after, "episode", student)]
    assert (set(spoiled) - {"error"}, last) == (set(), "pass")
    # A short absence of Redis may only delay a call.
    assert spoiled or service == "redis"
    assert len(events(after, "verdict", student)) == 1


def test_a_final_run_goes_on_by_itself_and_gives_each_team_one_grade(after, containers):
    finals = [
        one
        for one in containers.ledger("--exercise", FINAL)
        if one.get("submission", "").startswith("final-")
    ]
    grades = [(one["student"], one["score"]) for one in finals if one["kind"] == "verdict"]
    assert grades == [(f"final-{service}", 1) for service in SERVICES]


def test_no_acknowledged_tool_call_is_lost(after):
    recorded = Counter(one["session"] for one in events(after, "tool"))
    for kill in after.kills.values():
        assert kill.acknowledged and kill.acknowledged <= recorded


def test_every_packet_and_transcript_is_whole(after, containers, staff):
    for kill in after.kills.values():
        assert b"".join(staff.download("submissions", kill.upload, "packet")) == kill.packet
        for session, calls in kill.acknowledged.items():
            steps = json.loads(b"".join(staff.download("sessions", session, "recording")))["steps"]
            assert sum(step["kind"] == "tool" and "cents" in step["result"] for step in steps) >= calls
    containers.labhour("audit")


def test_a_damaged_blob_is_named_and_changes_no_grade(after, containers, staff):
    kill = after.kills["tools"]
    name = kill.verdict["packet_sha256"]
    file = f"/blobs/{name[:2]}/{name}"
    containers.exec("console", "sh", "-c", f"printf damaged > {file}")
    try:
        report = containers.labhour("audit", expect=1)
        assert name[:12] in report.stdout + report.stderr
        containers.labhour("regrade", EXERCISE, "--student", "server-tools", "--rerun", expect=None)
        assert staff.wait_for(kill.upload)["score"] == 1
    finally:
        containers.exec("console", "sh", "-c", f"cat > {file}", stdin=kill.packet)
    containers.labhour("audit")
