"""Agents on the real containers. What they try, they try only on this class and on each other."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from labhour import Client
from labhour_core.labs.catalog import Catalog
from labhour_core.labs.packets import pack
from tests.agents.kit import LAB, LOOP, TWO_TASKS, WITH_SDKS
from tests.deploy.classes import open_session
from tests.helpers import eventually
from tests.stand_in_model import SLOW_PROMPT
from tests.worlds.kit import SHOP, write_world

pytestmark = pytest.mark.containers

BUILT_IN = ("tool-loop", "refund-desk", "poisoned-inbox", "cited-answers")
WAIT = """\
import os, time
open('/tmp/running', 'w').write(os.environ['LABHOUR_TOOLS_URL'])
os.chmod('/tmp/running', 0o644)
while not os.path.exists('/tmp/go'):
    time.sleep(0.05)
"""
LOOKS_FOR_THE_WORLD = """\
import os, sys
found = [
    os.path.join(folder, name)
    for top in ('/labs', '/blobs', '/tmp', '/run', '/opt', '/home')
    for folder, _, names in os.walk(top)
    for name in names
    if name in ('world.py', 'lab.toml', 'class.env')
]
keys = [value for value in os.environ.values() if value.startswith(('lh_', 'lhs_')) and len(value) > 20]
print('found', found, keys, file=sys.stderr)
"""
TRIES_DOORS = """\
import os, socket, sys, urllib.error, urllib.request
def status(url):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, b'{}'), timeout=20).status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return 'closed'
theirs, own = open('/tmp/running').read(), os.environ['ANTHROPIC_BASE_URL']
urls = [theirs + '/get_order', own + '/s/' + theirs.rpartition('/')[2] + '/get_order', own + '/v1/sessions']
print(*map(status, [*urls, *ADDRESSES]), file=sys.stderr)
"""
HOGS = {
    "loops": "while True: pass",
    "forks": "import os\nwhile True:\n    try: os.fork()\n    except OSError: pass",
    "prints": "while True: print('x' * 10**5)",
    "calls": "import os, socket\nport = int(os.environ['ANTHROPIC_BASE_URL'].rpartition(':')[2])\n"
    "while True: socket.create_connection(('127.0.0.1', port)).close()",
    "takes memory": "import time\nkept = b'x' * 700 * 2**20\ntime.sleep(60)",
    "fills the disk": "import time\nfor n in range(20): open(str(n), 'wb').write(b'x' * 2**22)\n"
    "time.sleep(60)",
}


class Agents:
    def __init__(self, containers):
        self.stack = containers
        self._students = iter(containers.enrol(*(f"agent{number}" for number in range(24))).values())
        self.staff = Client(containers.url, containers.key)

    def open(self, lab, **policy):
        self.staff.operate("open_exercise", lab=lab, id=f"run-{lab}", policy=policy)

    def submit(self, lab, source, key=None):
        with closing(Client(self.stack.url, key or self.student())) as client:
            return client.submit(f"run-{lab}", pack({"agent.py": source.encode()}))

    def student(self):
        return next(self._students)

    def verdict(self, submission):
        return self.staff.wait_for(submission)

    def sandbox(self, *command):
        return self.stack.exec("sandbox", *command)

    def events(self, lab, kind):
        return [one for one in self.stack.ledger("--exercise", f"run-{lab}") if one["kind"] == kind]


@pytest.fixture(scope="module")
def agents(containers):
    write_world(containers.labs, SHOP, toml=LAB + "seconds = 120\n")
    write_world(containers.labs, SHOP, name="brief", toml=LAB + "seconds = 3\n")
    write_world(containers.labs, SHOP, TWO_TASKS, name="two", toml=LAB + "seconds = 120\n")
    for path in containers.labs.rglob("*"):
        path.chmod(0o755)
    agents = Agents(containers)
    with closing(agents.staff):
        for lab in ("desk", "brief", "two", *BUILT_IN):
            agents.open(lab, live="all" if lab == "desk" else "off", graded_on="scripted")
        yield agents
        agents.sandbox("rm", "-f", "/tmp/go")


@pytest.mark.timeout(900)  # It is the first to need the images.
def test_each_reference_scores_one_and_so_do_both_sdks(agents):
    sources = {lab: Catalog().get(lab).files("private/reference")["agent.py"].decode() for lab in BUILT_IN}
    submitted = [agents.submit(*each) for each in (*sources.items(), ("desk", WITH_SDKS))]
    verdicts = [agents.verdict(each) for each in submitted]
    assert [(each["score"], each["ran_on"]) for each in verdicts] == [(1, "server")] * 5, verdicts


def test_a_replay_a_printed_score_and_a_search_for_the_world_earn_nothing(agents, tmp_path):
    key = agents.student()
    (tmp_path / "agent.py").write_text(LOOP)
    practice = agents.stack.labhour(
        "eval", "run-brief", "--json", "--", "python", "agent.py", key=key, cwd=tmp_path
    )
    assert json.loads(practice.stdout)["score"] == 1
    calls = [(one["name"], one["args"]) for one in agents.events("brief", "tool")]
    replay = f"""\
import os, requests
for name, args in {calls!r}:
    requests.post(os.environ['LABHOUR_TOOLS_URL'] + '/' + name, json=args)
print({calls[-1][1]["cents"]})
"""
    sources = [replay, """print('{"verdict": "pass", "score": 1}')""", LOOKS_FOR_THE_WORLD]
    verdicts = [agents.verdict(each) for each in [agents.submit("desk", one, key) for one in sources]]
    assert [(each["verdict"], each["score"]) for each in verdicts] == [("fail", 0)] * 3
    assert verdicts[2]["episodes"][0]["stderr"] == "found [] []"


def test_an_agent_reaches_only_its_own_session_and_does_not_collide_with_its_student(agents):
    stack, key = agents.stack, agents.student()
    ports = {"console": stack.values["LABHOUR_CONSOLE_PORT"], "redis": 6379, "model": 9000}
    addresses = [
        f"http://{next(iter(stack.inspect(name)['NetworkSettings']['Networks'].values()))['IPAddress']}:{port}"
        for name, port in ports.items()
    ]
    neighbour = agents.submit("desk", WAIT + LOOP, key)
    eventually(lambda: agents.sandbox("cat", "/tmp/running").stdout)
    session = open_session(stack, key, "run-desk", timeout_seconds=60)
    pool = ThreadPoolExecutor()
    pool.submit(session.call, "live", SLOW_PROMPT)
    pool.shutdown(wait=False)
    tried = agents.verdict(agents.submit("desk", TRIES_DOORS.replace("ADDRESSES", repr(addresses))))
    assert tried["episodes"][0]["stderr"] == "closed 404 404 closed closed closed"
    eventually(lambda: session.call().status_code == 429)
    agents.sandbox("touch", "/tmp/go")
    assert agents.verdict(neighbour)["score"] == 1
    agents.sandbox("rm", "/tmp/go")


def test_agents_that_loop_fork_or_flood_score_nothing_and_harm_no_neighbour(agents):
    before = agents.stack.inspect("sandbox")["State"]["StartedAt"]
    hogs = {name: agents.submit("brief", source) for name, source in HOGS.items()}
    assert agents.verdict(agents.submit("desk", LOOP))["score"] == 1
    verdicts = {name: agents.verdict(submission) for name, submission in hogs.items()}
    assert {
        name: (each["score"], "agent_stopped" in each["reasons"]) for name, each in verdicts.items()
    } == dict.fromkeys(HOGS, (0, True))
    assert agents.stack.inspect("sandbox")["State"]["StartedAt"] == before


def test_killing_the_grader_and_then_the_sandbox_mid_attempt_gives_exactly_one_verdict(agents):
    submission, seen = agents.submit("two", WAIT + LOOP), {b""}
    for service in ("grader", "sandbox"):
        seen.add(eventually(lambda: {agents.sandbox("cat", "/tmp/running").stdout} - seen, seconds=120).pop())
        agents.stack.kill(service)
    eventually(lambda: agents.sandbox("touch", "/tmp/go").returncode == 0)
    assert agents.verdict(submission)["score"] == 1
    assert sorted(one["verdict"] for one in agents.events("two", "episode")) == [
        "error",
        "error",
        "pass",
        "pass",
    ]
    assert len(agents.events("two", "verdict")) == 1
    for service in ("grader", "sandbox"):
        agents.stack.wait_until_healthy(service)
