import json
import os
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from deploy import config
from tests.containers import port_settings
from tests.deploy.classes import SLOW_LAB, Served, open_session, write_slow_lab
from tests.helpers import eventually
from tests.mock_upstream import MODEL, MockUpstream

CHILDREN = {"redis", "sandbox", "proxy", "tools", "console", "grader"}
SECRETS = {"LABHOUR_UPSTREAM_KEY": "invented-upstream-key", "OTHER_API_KEY": "invented-other-key"}


def children(stack):
    """The latest process of each, from the log."""
    lines = [json.loads(line) for line in stack.log.read_text().splitlines() if '"labhour.serve"' in line]
    return {line["service"]: line["pid"] for line in lines if line["message"] == "started"}


def alive(groups):
    rows = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True).splitlines()
    return {int(group) for group, state in map(str.split, rows) if state[0] != "Z"} & set(groups)


def refusal(data, **settings):
    command = [sys.executable, "-m", "labhour", "serve", "--data", data]
    env = config.environment(port_settings() | settings)
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """In a folder whose path no socket could hold, and that a URL or a shell would misread."""
    folder = tmp_path_factory.mktemp("serve")
    data = "Spring term #2? 100% für 'all'/" + "long" * 40
    with MockUpstream() as upstream:
        live = {"LABHOUR_UPSTREAM_URL": upstream.url, "LABHOUR_UPSTREAM_MODEL": MODEL}
        with Served(folder, "--trust-patches", data=data, **SECRETS, **live) as stack:
            yield stack


def test_class_env_is_private_and_signs_the_instructor_in(served):
    class_env = served.data / "class.env"
    assert class_env.read_text() == f"LABHOUR_URL={served.url}\nLABHOUR_KEY={served.key}\n"
    assert stat.S_IMODE(class_env.stat().st_mode) == 0o600
    served.labhour("doctor")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_child_has_only_the_secrets_it_needs(served):
    envs = {name: Path(f"/proc/{pid}/environ").read_text() for name, pid in children(served).items()}
    assert envs.keys() == CHILDREN

    def holders(secret):
        return {name for name, env in envs.items() if secret in env}

    assert holders(SECRETS["LABHOUR_UPSTREAM_KEY"]) == {"proxy"}
    assert holders(served.key) == {"console"}
    assert holders(SECRETS["OTHER_API_KEY"]) == set()
    assert "LABHOUR_" not in envs["sandbox"]


def test_a_second_server_on_one_folder_is_refused_and_harms_nothing(served):
    assert "Another `labhour serve`" in refusal(served.data)
    assert (served.data / "class.env").exists()
    assert requests.get(f"{served.url}/healthz").ok


def test_children_that_are_killed_come_back(served):
    key = served.enrol("comeback")["comeback"]
    before = children(served)
    for pid in before.values():
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not set(children(served).values()) & set(before.values()))
    eventually(lambda: served.labhour("doctor", expect=None).returncode == 0)
    served.labhour("status", key=key)
    assert not alive(before.values())


def test_a_killed_server_leaves_no_orphans_and_starts_again_with_the_same_key(served):
    key, groups = served.key, children(served).values()
    served.process.kill()
    served.process.wait()
    eventually(lambda: not alive(groups))
    served.up()
    assert served.key == key


def test_sigterm_lets_a_call_finish_ignores_idle_connections_and_stops_every_child(tmp_path):
    write_slow_lab(tmp_path / "labs")
    with (
        Served(tmp_path, LABHOUR_LABS="labs") as stack,
        ThreadPoolExecutor() as pool,
        requests.Session() as idle,
    ):
        stack.open(SLOW_LAB, "slow")
        session = open_session(stack, stack.enrol("s1")["s1"], "slow")
        idle.get(f"{stack.url}/healthz")
        call = pool.submit(session.call, "fixture:slow")
        eventually(lambda: session.status()["in_flight"])
        stack.process.terminate()
        # gunicorn's own worker would sit out the idle connection's 75 seconds.
        assert stack.process.wait(60) == 0
        assert call.result().status_code == 200
        assert not alive(children(stack).values())
        assert not (stack.data / "class.env").exists()
        stack.up()
        assert [event["outcome"] for event in stack.ledger() if event["kind"] == "call"] == ["ok"]


def test_a_port_in_use_is_named_before_anything_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = refusal(tmp_path / "data", LABHOUR_TOOLS_PORT=str(port))
    assert f"Port {port} is in use" in line and "LABHOUR_TOOLS_PORT" in line
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"PATH": ""}, "redis-server is not installed. Run: "),
        ({"LABHOUR_PROXY_PORT": "eighty"}, "LABHOUR_PROXY_PORT"),
        ({"LABHOUR_LABS": "no-such-folder"}, "which is not a folder"),
        ({"LABHOUR_REDIS_MEMORY": "lots"}, "such as 512mb"),
        ({"LABHOUR_UPSTREAM_URL": "model.example/v1"}, "must start with http"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_made(tmp_path, settings, words):
    assert words in refusal(tmp_path / "data", **settings)
    assert not (tmp_path / "data").exists()
