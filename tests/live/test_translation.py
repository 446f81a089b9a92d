"""Each framework on a real model, behind a server that has only Chat Completions.

The model is a small one, so only tool-loop's simplest task must succeed. It cannot end through a tool, so
pydantic-ai answers in text, as in its recipe, and smolagents, which speaks Chat Completions, is left out.
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.deploy.classes import Served
from tests.laptop import Course, laptop  # noqa: F401
from tests.mock_upstream import MockUpstream
from tests.proxy.rig import CLASS_KEY, bearer
from tests.worlds.test_frameworks import LOOPS

pytestmark = [pytest.mark.live, pytest.mark.timeout(3600)]

ONE_TASK = "import common, runpy, sys; common.TASKS = ['one_call']; runpy.run_path(sys.argv[2])"
TRIES = 3
IN_TEXT = [one for one in LOOPS if one.stem not in ("with_pydantic_ai", "with_smolagents")]
PROGRAMS = [*IN_TEXT, Path(__file__).with_name("with_pydantic_ai.py")]


@pytest.fixture(scope="module")
def stack(tool_model_url, tmp_path_factory):
    async def forward(exchange):
        url, headers = tool_model_url + exchange.path, bearer(CLASS_KEY)
        reply = await asyncio.to_thread(requests.post, url, exchange.raw, headers=headers)
        exchange.send(reply.content, reply.status_code)

    with MockUpstream(chat_only=True) as gate:
        gate.script = forward
        settings = {"LABHOUR_UPSTREAM_URL": gate.url, "LABHOUR_UPSTREAM_MODEL": "tools"}
        with Served(tmp_path_factory.mktemp("class"), LABHOUR_UPSTREAM_SLOTS="1", **settings) as served:
            yield served


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_a_real_model_drives_each_framework(stack, laptop, program):  # noqa: F811
    course = Course(stack, laptop)
    policy = ["live=all", "scripted=false", "max_output_tokens=120", "bands.timeout_seconds=[600,600]"]
    student, exercise = course.student(), course.open("tool-loop", *policy)
    env = os.environ | {"LABHOUR_URL": stack.url, "LABHOUR_KEY": student.key}
    command, best = [sys.executable, "-c", ONE_TASK, exercise, program], {}
    for _ in range(TRIES):
        ran = subprocess.run(command, env=env, cwd=LOOPS[0].parent, capture_output=True, text=True)
        for name, result in json.loads(ran.stdout.splitlines()[-1]).items() if ran.returncode == 0 else ():
            best[name] = max(best.get(name, 0), result["score"])
        if set(best.values()) == {1}:
            break
    events = [json.loads(line) for line in stack.labhour("ledger").stdout.splitlines()]
    calls = [event for event in events if event["kind"] == "call" and event["exercise"] == exercise]
    assert {(call["backend"], call["outcome"]) for call in calls} == {("live", "ok")}
    assert set(best.values()) == {1}, (
        [(call["reply"], call["tool_calls"]) for call in calls],
        ran.stderr[-2000:],
    )
