"""Nothing of a hidden task reaches a student, by any route that the access table lets a student use."""

import base64
import io
import json
import re
import zipfile
from itertools import product

import pytest

from tests.access.table import TABLE
from tests.access.test_access import Caller
from tests.agents.kit import HALF, LAB, MARKER, QUIZ, handed_in, knowing
from tests.worlds.kit import write_world

OPEN_TO_STUDENTS = [route for route, answers in TABLE.items() if answers.student not in (401, 403)]
BREAKS = 'import urllib.error; post(os.environ["LABHOUR_TOOLS_URL"] + "/fragile", {"word": word})'
FRAGILE = """
@world.tool
def fragile(db, word: str):
    "Fail."
    raise RuntimeError(word)
"""


def unpacked(data):
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return "\n".join(name + unpacked(archive.read(name)) for name in archive.namelist())
    text = data.decode(errors="replace")
    encoded = re.findall(r'": "((?:[A-Za-z0-9+/]{4}){8,}[A-Za-z0-9+/=]{0,4})"', text)
    return text + "".join(str(base64.b64decode(one + "==")) for one in encoded if len(one) % 4 == 0)


def all_that_is_shown(course, student, exercise, lab):
    """Each route is asked with every id that staff know of."""
    stack, caller = course.stack, Caller(course.stack, student.key)
    ledger = course.instructor("labhour ledger --exercise", exercise).out
    events = list(map(json.loads, ledger.splitlines()))
    assert MARKER in ledger
    ids = {field: {event[field] for event in events if field in event} for field in ("session", "submission")}
    values = {
        **dict.fromkeys(("exercise", "exercise_id"), (exercise,)),
        **dict.fromkeys(("submission", "submission_id", "attempt_id"), ids["submission"]),
        **dict.fromkeys(("session", "session_id"), ids["session"]),
        "name": [lab],
        "path:path": [f"s/{one}{end}" for one in ids["session"] for end in ("", "/look", "/mcp")],
        "path:filename": ["base.css"],
    }
    shown = {}
    for service, method, rule in map(str.split, OPEN_TO_STUDENTS):
        base = {"console": stack.url, "proxy": stack.proxy_url, "tools": stack.tools_url}[service]
        for chosen in product(*(values[name] for name in re.findall("<(.+?)>", rule))):
            url = base + re.sub("<.+?>", "{}", rule).format(*chosen)
            body = {"data": {"csrf_token": caller.token}} if service == "console" else {"json": {}}
            reply = caller.ask(method, url, **(body if method == "POST" else {}))
            assert reply.status_code < 500, url
            shown[f"{method} {url}"] = unpacked(reply.content)
    course.instructor("labhour roster export", student.id, "data.zip")
    shown["export"] = unpacked((course.instructor.folder / "data.zip").read_bytes())
    (course.instructor.folder / "data.zip").unlink()
    student("labhour start", lab, "fresh", "--exercise", exercise)
    shown["start"] = str(student.files())
    hidden = {event["session"] for event in events if MARKER in json.dumps(event) and "session" in event}
    for name in ("last", *"0123456789abcdef", *hidden):
        shown[f"named {name[:8]}"] = caller.ask("GET", f"{stack.url}/api/sessions?named={name}").text
    for session in hidden:
        again = student("labhour eval --json --again", session, exercise, "--", "python", "-c", "", expect=1)
        assert again.json["errors"] == ["unknown_episode"]
    assert hidden and "Say the plain word" in shown["export"]
    return shown, hidden


@pytest.mark.parametrize("final", ["false", "true"])
def test_no_route_export_or_command_has_a_hidden_tasks_words_or_sessions(course, final):
    lab, student = f"secret-{final}", course.student()
    write_world(course.stack.labs, QUIZ, FRAGILE, name=lab, toml=LAB)
    exercise = course.open(
        lab, f"final={final}", "record=full", "leaderboard=true", "require_server_run=false"
    )
    printed = [handed_in(student, exercise, source) for source in (knowing("plain", otherwise=BREAKS), HALF)]
    if final == "true":
        course.instructor("labhour exercise close", exercise)
        course.instructor("labhour grades final --yes", exercise)
        course.instructor("labhour grades release", exercise)
        course.instructor("labhour exercise open", lab, "--id", exercise)
    write_world(course.stack.labs, QUIZ.replace(f"{MARKER}-2", "renamed"), FRAGILE, name=lab, toml=LAB)
    assert f"{MARKER}-2" in course.instructor("labhour regrade", exercise, expect=3).out
    guess = student("labhour eval", exercise, "--task", f"{MARKER}-1", "--", "python", "agent.py", expect=1)
    assert "unknown_task" in guess.err
    printed.append(str(guess).replace(f"{MARKER}-1", "", 1))  # The refusal quotes what the student typed.

    shown, sessions = all_that_is_shown(course, student, exercise, lab)
    shown["printed"] = str(printed)
    shown["board"] = (
        Caller(course.stack, course.stack.key)
        .ask("GET", f"{course.stack.url}/board?exercise={exercise}")
        .text
    )
    assert [where for where, text in shown.items() if MARKER in text] == []
    assert [
        where for where, text in shown.items() for one in sessions if one in text and one not in where
    ] == []
