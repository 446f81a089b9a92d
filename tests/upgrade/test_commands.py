"""A command and a class of different releases."""

import base64
import json
import shutil
import sys
import tomllib

import pytest
import requests
import tomli_w

from labhour import Client
from labhour_core.release import OLDEST_COMMAND, VERSION
from labhour_ops.serving.origin import for_students
from labhour_web.app import base_app
from tests.gates.kit import CATALOG, reference
from tests.helpers import envelope
from tests.laptop import course, laptop
from tests.upgrade.second_class import agent_folder

__all__ = ["course", "laptop"]

AGENT = f"-- {sys.executable} agent.py"
STUDENTS_LINES = [
    "login {url} {key}",
    "status",
    "start two-clock",
    "start old-clock",
    f"run {AGENT}",
    "submit old-clock .",
]


@pytest.fixture(scope="module")
def key(stack):
    stack.open("two-clock", "old-clock")
    stack.open("tool-loop", "old-loop")
    return stack.enrol("keeps-the-old")["keeps-the-old"]


@pytest.mark.parametrize(
    ("release", "more"),
    [("first", []), ("second", [f"eval old-loop {AGENT}", f"eval old-loop --hand-in {AGENT}"])],
)
def test_an_old_command_says_what_to_install_whatever_it_is_asked(request, stack, key, release, more):
    old = request.getfixturevalue(release)
    folder = agent_folder(old)
    (folder / "envelope.json").write_text(json.dumps(envelope("old-clock")))
    staff = ["grades list", "exercise list", "backup class.backup", f"restore {sys.executable}"]
    for line in [*STUDENTS_LINES, *more, *staff]:
        words = line.format(url=stack.url, key=key).split()
        said = old.run(stack, *words, key=None if line in staff else key, cwd=folder, expect=1)
        assert "needs labhour 0.3.0 or later" in said and "\n  uv tool " in said, line
        assert said.endswith("your work stay. [upgrade_needed]\n") and "unknown key" not in said, line
    assert stack.ledger("--student", "keeps-the-old", "--exercise", "old-loop") == []


def test_an_old_command_that_was_under_way_is_told_by_the_proxy_and_the_tool_server_too(second, stack, key):
    script = """
import sys
from labhour import Client, Refusal
url, key, Client._proxy_url, Client._tools_url = sys.argv[1:]
client = Client(url, key)
for ask in (lambda: client.open_session({}), lambda: client.episode("old-loop", "one_call")):
    try:
        ask()
    except Refusal as refusal:
        print(refusal.code, "uv tool" in refusal.message)
"""
    said = second.script(script, stack.url, key, stack.proxy_url, stack.tools_url)
    assert said.splitlines() == ["upgrade_needed True"] * 2


def test_programs_that_follow_the_http_page_and_browsers_are_not_taken_for_the_command(stack, key):
    for agent in (requests.utils.default_user_agent(), "curl/8.5.0", "Mozilla/5.0", ""):
        with requests.Session() as http:
            http.headers.update({"User-Agent": agent, "Authorization": f"Bearer {key}"})
            session = http.post(f"{stack.proxy_url}/v1/sessions", json=envelope("old-clock")).json()
            http.headers["Authorization"] = f"Bearer {session['api_key']}"
            replies = [
                http.get(f"{stack.url}/healthz"),
                http.get(f"{stack.url}/sign-in"),
                http.get(session["tools_url"]),
                http.get(f"{session['base_url']}/models"),
                http.delete(f"{session['base_url']}/session"),
            ]
        assert [reply.status_code for reply in replies] == [200] * 5


@pytest.mark.parametrize(
    ("stated", "status"), [("2", 426), ("0.2.9", 426), (VERSION, 200), ("0.10.0", 200), ("1.0.0rc1", 200)]
)
def test_the_line_names_the_classs_own_repository(monkeypatch, stated, status):
    monkeypatch.setenv("LABHOUR_REPOSITORY", "https://git.example.edu/cs/labhour")
    reply = (
        base_app("tools", lambda: None)
        .test_client()
        .get("/healthz", headers={"User-Agent": f"labhour/{stated}"})
    )
    line = "  pip install --upgrade git+https://git.example.edu/cs/labhour\\n"
    assert (reply.status_code, line in reply.text) == (status, status == 426)
    assert tuple(map(int, VERSION.split(".")[:3])) >= OLDEST_COMMAND


@pytest.mark.parametrize(
    ("remote", "shown"),
    [
        ("https://git.example.edu/cs/labhour.git", "https://git.example.edu/cs/labhour.git"),
        ("https://me:invented@git.example.edu:8443/labhour", "https://git.example.edu:8443/labhour"),
        ("git@git.example.edu:cs/labhour.git", "https://git.example.edu/cs/labhour.git"),
        ("ssh://git@git.example.edu:2222/cs/labhour", "https://git.example.edu/cs/labhour"),
        ("https://git.example.edu/labhour?token=invented", ""),
        ("https://git.example.edu/labhour; echo", ""),
        ("/home/me/labhour", ""),
        ("", ""),
    ],
)
def test_students_are_given_no_login_of_the_instructors(remote, shown):
    assert for_students(remote) == shown


def with_more(value):
    """As a later release might send it."""
    if isinstance(value, list):
        return list(map(with_more, value))
    if not isinstance(value, dict):
        return value
    return {name: with_more(inner) for name, inner in value.items()} | {"of_a_later_release": {"a": 1}}


def toml_with_more(text):
    lab = tomllib.loads(text)
    tables = [lab, lab.setdefault("policy", {}), lab["policy"].setdefault("allowance", {})]
    tables += [*lab.get("tools", ()), *(lab[name] for name in ("packet", "agent") if name in lab)]
    tables += [table for check in lab.get("checks", ()) for table in (check, check.setdefault("options", {}))]
    for table in tables:
        table["of_a_later_release"] = 1
    return tomli_w.dumps(lab)


@pytest.fixture
def later_class(monkeypatch):
    """Every object in a reply has a key more, and so has each table of a lab.toml."""
    read = Client._json

    def from_later(client, reply):
        value = read(client, reply)
        if "/api/labs/" not in reply.url:
            return with_more(value)
        text = toml_with_more(base64.b64decode(value["lab.toml"]).decode())
        return value | {"lab.toml": base64.b64encode(text.encode()).decode()}

    return lambda: monkeypatch.setattr(Client, "_json", from_later)


def test_a_packet_lab_is_done_as_ever_in_a_later_class(course, later_class):
    student, exercise = course.student(), course.open("tool-receipt")
    later_class()
    student("labhour status")
    student.start("tool-receipt", exercise)
    student.write(reference("tool-receipt"))
    student("labhour check tool-receipt .")
    student("labhour run -- python -c pass")
    assert "PASS" in student("labhour submit", exercise, ".").out


def test_a_world_lab_is_done_as_ever_in_a_later_class(course, later_class):
    student, exercise = course.student(), course.open("tool-loop")
    later_class()
    student.start("tool-loop", exercise)
    student.write({"agent.py": "raise SystemExit(3)"})
    assert "score 0%" in student(f"labhour eval {exercise} --task one_call -- python agent.py", expect=1).out
    assert "score 0%" in student("labhour submit", exercise, ".", expect=1).out


def test_an_instructors_own_typo_is_still_an_error(course, laptop, tmp_path):
    lab = shutil.copytree(CATALOG.get("two-clock").folder, tmp_path / "labs/mine")
    (lab / "lab.toml").write_text(toml_with_more((lab / "lab.toml").read_text()))
    author = laptop(LABHOUR_LABS=str(lab.parent))
    for ran in (
        author("labhour start mine", expect=1),
        course.instructor("labhour exercise open two-clock --id typo of_a_later_release=1", expect=1),
    ):
        assert "of_a_later_release: unknown key" in ran.err
