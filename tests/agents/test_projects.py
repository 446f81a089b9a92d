"""A whole project, from `labhour submit` to its run on the server."""

import hashlib
from contextlib import closing

import pytest
import requests

from labhour import Client
from labhour_core.labs.packets import pack
from tests.agents.kit import LOOP
from tests.agents.test_keys import KEY

PROJECT = {
    "agent.py": "import json\nassert open('system.md').read() == 'Be brief.'\n"
    "assert 'policy' in json.load(open('exercise.json'))\nimport helpers.loop\n",
    "system.md": "Be brief.",
    "exercise.json": "{}",
    "helpers/__init__.py": "",
    "helpers/loop.py": LOOP,
    "report.ipynb": " " * 1_200_000,
}


def test_a_project_is_run_whole_and_submit_says_what_it_sent(course):
    student, exercise = course.student(), course.open("desk")
    student("cd work")
    student.write(PROJECT | {".env": KEY, "runs/1.log": "", ".gitignore": "runs"})
    ran = student("labhour submit --json", exercise, ".")
    assert ran.json["score"] == 1
    assert ran.err.splitlines()[:3] == [
        f"labhour: sending 6 files ({', '.join(sorted(PROJECT))})",
        "labhour: left out, hidden: .env, .gitignore",
        "labhour: left out, named in .gitignore: runs/",
    ]
    with closing(Client(course.stack.url, student.key)) as client:
        saved = b"".join(client.download("submissions", ran.json["submission"], "packet"))
    assert saved == pack({path: text.encode() for path, text in PROJECT.items()})
    assert hashlib.sha256(saved).hexdigest() == ran.json["packet_sha256"]


def test_a_key_never_leaves_the_laptop_and_the_server_stores_none(course, monkeypatch):
    student, exercise = course.student(), course.open("desk", "max_attempts=1")
    student.write({"agent.py": LOOP, "key.txt": f"# mine\n{KEY}\n"})
    with monkeypatch.context() as patch:
        patch.setattr(Client, "submit", lambda *_: pytest.fail("it was sent"))
        ran = student("labhour submit", exercise, ".", expect=1)
    assert "key.txt, line 2" in ran.out + ran.err and KEY[8:16] not in ran.out + ran.err

    packet = pack({"agent.py": LOOP.encode(), "data": bytes(2_000_000), "key.txt": KEY.encode()})
    url, headers = f"{course.stack.url}/api/exercises/{exercise}/submissions", {"User-Agent": "a script"}
    reply = requests.post(url, packet, headers=headers | {"x-api-key": student.key}, timeout=60)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "key_in_packet")
    stored = [file for file in course.stack.data.rglob("*") if file.is_file()]
    assert stored and not any(KEY[8:40].encode() in file.read_bytes() for file in stored)

    (student.folder / "key.txt").unlink()
    assert student.submit(exercise)["score"] == 1
