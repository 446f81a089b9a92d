"""`labhour tools`, on a laptop that has none of the server's packages."""

import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import requests

from tests.proxy.rig import APIS, PROMPT, tool_for, without_settings
from tests.proxy.sdks import ask

LAPTOP = """
import sys
sys.modules.update(dict.fromkeys(["redis", "rq", "gunicorn", "gevent", "fcntl", "pwd", "resource"]))
from labhour.main import main
sys.exit(main())
"""
EAST = {"sku": "WID-2044", "warehouse": "east"}


@contextmanager
def tools(folder, *words):
    env = without_settings() | {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
    command = [sys.executable, "-c", LAPTOP, "tools", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, cwd=folder, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    with tools(tmp_path_factory.mktemp("laptop"), "two-clock", "--port", "0", "--json") as process:
        yield SimpleNamespace(**json.loads(process.stdout.readline() or pytest.fail(process.stderr.read())))


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_the_scripted_model_answers_as_live_with_any_key(offline, api, stream):
    said = ask(offline, "anything", api, stream, PROMPT, tools=[tool_for(api, "inventory_lookup")])
    assert said.calls == [{"name": "inventory_lookup", "args": EAST}]


def test_the_tools_and_their_faults_are_on_the_same_port(offline):
    url = offline.env["LABHOUR_TOOLS_URL"]
    assert requests.post(f"{url}/inventory/lookup", json=EAST).json()["qty"] == 12
    assert requests.post(f"{url}/faults/500/inventory/lookup", json=EAST).status_code == 500
    assert requests.post(f"{url}/mcp", json={"id": 1, "method": "tools/list"}).json()["result"]["tools"]


def test_an_unknown_fault_is_refused(offline):
    body = {"model": "fixture:none", "input": "Hi", "stream": True}
    reply = requests.post(f"{offline.url}/v1/responses", json=body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "invalid_request")


def test_it_prints_lines_that_work_when_pasted(tmp_path):
    with tools(tmp_path, "dual-run", "--port", "0") as process:
        printed = ""
        while "$env:LABHOUR_TOOLS_URL" not in printed:
            printed += process.stdout.readline() or pytest.fail(process.stderr.read())
        pasted = "\n".join([*re.findall(r".*export .*", printed), "printenv OPENAI_BASE_URL"])
        url = subprocess.check_output(["bash", "-c", pasted], text=True).strip()
        assert requests.get(f"{url}/models").json()["data"][0]["id"] == "fixture"
        assert f'$env:OPENAI_BASE_URL = "{url}"' in printed


def test_a_busy_port_is_refused_with_advice(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        tools(tmp_path, "two-clock", "--port", str(busy.getsockname()[1])) as process,
    ):
        assert "Choose another with --port" in process.stderr.read()
        assert process.wait() == 1
