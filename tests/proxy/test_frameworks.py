"""tool-loop, solved with each framework as it comes, on an upstream that has only Chat Completions."""

import json
import os
import subprocess
import sys

import pytest

from tests.laptop import laptop  # noqa: F401
from tests.proxy.clerk import chat_only_course, chat_only_stack  # noqa: F401
from tests.worlds.test_frameworks import LOOPS


@pytest.mark.parametrize("program", LOOPS, ids=lambda path: path.stem)
def test_a_framework_scores_1_on_every_task_of_tool_loop(chat_only_course, program):  # noqa: F811
    course = chat_only_course
    student, exercise = course.student(), course.open("tool-loop", "live=all", "scripted=false")
    env = os.environ | {"LABHOUR_URL": course.stack.url, "LABHOUR_KEY": student.key}
    ran = subprocess.run([sys.executable, program, exercise], env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    results = json.loads(ran.stdout.splitlines()[-1])
    assert len(results) >= 5
    assert {name: result for name, result in results.items() if result["score"] != 1} == {}
