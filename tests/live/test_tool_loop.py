"""tool-loop's reference on a real model. It is a small one, so only the simplest task must succeed."""

import json

import pytest

from labhour_core.labs.catalog import BUILT_IN
from tests.deploy.classes import Served
from tests.laptop import Course, laptop  # noqa: F401
from tests.proxy.rig import CLASS_KEY

pytestmark = [pytest.mark.live, pytest.mark.timeout(3600)]


def test_a_real_model_drives_the_reference_loop(tool_model_url, tmp_path, laptop):  # noqa: F811
    upstream = {"URL": f"{tool_model_url}/v1", "KEY": CLASS_KEY, "MODEL": "tools", "SLOTS": "1"}
    with Served(
        tmp_path, **{f"LABHOUR_UPSTREAM_{name}": value for name, value in upstream.items()}
    ) as served:
        policy = ["live=all", "scripted=false", "max_output_tokens=80", "bands.timeout_seconds=[600,600]"]
        student, exercise = Course(served, laptop).at_work("tool-loop", *policy)
        student.write({"agent.py": (BUILT_IN / "tool-loop/private/reference/agent.py").read_text()})
        line = f"labhour eval {exercise} --json --task one_call --repeat 3 -- python agent.py"
        episodes = student(line, expect=None).json["episodes"]
        events = [json.loads(line) for line in served.labhour("ledger").stdout.splitlines()]
    calls = [event for event in events if event["kind"] == "call"]
    assert {call["backend"] for call in calls} == {"live"}
    assert "error" not in [episode["verdict"] for episode in episodes]
    assert max(episode["score"] for episode in episodes) == 1, [(c["reply"], c["tool_calls"]) for c in calls]
