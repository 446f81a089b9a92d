"""Attempts that a cap cannot pay for, through the command, the proxy and the grader."""

import json
import subprocess
import sys
from contextlib import closing

from labhour import Client
from labhour_core.labs.packets import pack
from tests.agents.kit import LAB
from tests.deploy.classes import Served
from tests.helpers import eventually
from tests.laptop import Course
from tests.mock_upstream import MODEL, MockUpstream
from tests.worlds.kit import SHOP, write_world

TALK = """
@world.task
def talk(t):
    t.prompt, t.db = "Say something.", {}
    t.check("asked the model", lambda e: e.turns == 1 and e.answer == "heard")
"""
AGENT = """
import json, os, urllib.request
body = json.dumps({"model": "fixture", "messages": [{"role": "user", "content": "Hello."}]})
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)).read()
print("heard")
"""


def test_they_wait_on_the_server_and_on_a_laptop_and_go_on_when_it_is_raised(tmp_path, laptop):
    labs = tmp_path / "labs"
    write_world(labs, SHOP.partition("@world.task")[0], TALK, toml=LAB)
    with MockUpstream() as upstream:
        settings = {"LABHOUR_UPSTREAM_URL": upstream.url, "LABHOUR_UPSTREAM_MODEL": MODEL}
        with Served(tmp_path, "--trust-patches", LABHOUR_LABS=str(labs), **settings) as stack:
            course = Course(stack, laptop)
            uploader, at_home = course.student(), course.student()
            exercise = course.open("desk", "live=all", "class_tokens=3", "require_server_run=false")
            at_home.write({"agent.py": AGENT})
            words = ["eval", exercise, "--json", "--hand-in", "--", sys.executable, "agent.py"]
            with closing(Client(stack.url, uploader.key)) as client:
                uploaded = client.submit(exercise, pack({"agent.py": AGENT.encode()}))
                eventually(lambda: "wait, since a cap" in course.instructor("labhour room show").out)
                pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
                command = [sys.executable, "-m", "labhour", *words]
                with subprocess.Popen(command, cwd=at_home.folder, env=at_home.env, **pipes) as running:
                    assert any("budget for this exercise is spent" in line for line in running.stderr)
                    course.instructor("labhour exercise set", exercise, "class_tokens=100000")
                    on_laptop = json.loads(running.stdout.read())
                on_server = client.wait_for(uploaded)
    for verdict, where in [(on_laptop, "laptop"), (on_server, "server")]:
        assert (verdict["score"], verdict["graded_on"], verdict["evidence"]) == (1, "live", where)
