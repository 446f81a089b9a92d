"""tool-loop, solved with each framework as it comes, against a served class."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from deploy import ROOT
from tests.laptop import course, laptop  # noqa: F401
from tests.recipes import HEAVY, IN_CI, RECIPES, solves_a_world

LOOPS = sorted(Path(__file__).with_name("loops").glob("with_*.py"))


@pytest.mark.parametrize("program", LOOPS, ids=lambda path: path.stem)
def test_a_framework_scores_1_on_every_task_of_tool_loop(course, program):  # noqa: F811
    student, exercise = course.student(), course.open("tool-loop")
    env = os.environ | {"LABHOUR_URL": course.stack.url, "LABHOUR_KEY": student.key}
    ran = subprocess.run([sys.executable, program, exercise], env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    results = json.loads(ran.stdout.splitlines()[-1])
    assert len(results) >= 5
    assert {name: result for name, result in results.items() if result["score"] != 1} == {}


@pytest.mark.parametrize("name", [name for name in RECIPES if name not in (*IN_CI, *HEAVY)])
def test_a_recipe_gives_its_answer_in_the_answer_file(laptop, name):  # noqa: F811
    """The others do so in `completes_the_labs`."""
    solves_a_world(laptop(), sys.executable, name)


def test_the_students_page_has_a_langgraph_agent_that_solves_a_plain_task(laptop):  # noqa: F811
    programs = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tasks.md").read_text(), re.DOTALL)
    [program] = [one for one in programs if "langchain" in one]
    student = laptop()
    student.write({"agent.py": f"{program}print('Goodbye.')"})
    line = "labhour eval tool-loop --offline --json --task chained_calls -- python agent.py"
    assert student(line).json["score"] == 1
