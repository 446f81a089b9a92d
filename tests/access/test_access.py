"""Nobody gets in: table.py, tried on a running class."""

import re
from contextlib import closing
from importlib import import_module

import pytest
import requests

from labhour.client import Client
from labhour_core.labs.packets import pack
from labhour_core.settings import Settings
from tests.access.table import SIGN_IN, TABLE, Answers
from tests.helpers import envelope

EXERCISE, WORLD, OWNER = "access", "access-world", "access-owner"
STAFF = {
    "staff_instructor": ["instructor"],
    "ta": ["ta"],
    "section_ta": ["ta", "access-A"],
    "other_ta": ["ta", "access-B"],
    "revoked_staff": ["instructor"],
}
LOOKUP = {"sku": "WID-2044", "warehouse": "east"}
HELLO = [{"role": "user", "content": "Hello."}]
BODIES = {
    "/v1/sessions": envelope(EXERCISE),
    "/v1/chat/completions": {"model": "fixture", "messages": HELLO},
    "/v1/embeddings": {"model": "fixture", "input": "Hello."},
    "/v1/responses": {"model": "fixture", "input": HELLO},
    "/v1/messages": {"model": "fixture", "messages": HELLO, "max_tokens": 100},
    "/v1/messages/count_tokens": {"model": "fixture", "messages": HELLO},
    "/<path:path>": LOOKUP,
    "/": {"prompt": "Hello."},
    "/v1/exercises/<exercise_id>/episodes": {"task": "never_stops"},
}
QUERIES = {
    "/student": {"id": OWNER},
    "/submissions/<submission>/raw": {"file": "card.json"},
    "/api/instructor/uploads": {"exercise": EXERCISE},
}


class Caller:
    """Shows all that it has on every request: its key, and the cookie that it got by signing in with it."""

    def __init__(self, stack, key=None):
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        with requests.Session() as browser:

            def token():
                return re.search(
                    r'name="csrf_token" value="(.+?)"', browser.get(f"{stack.url}/sign-in").text
                )[1]

            browser.post(f"{stack.url}/sign-in", {"do": "sign_in", "key": key, "csrf_token": token()})
            self.token, self.cookies = token(), browser.cookies

    def ask(self, method, url, **options):
        options = {"headers": self.headers, "cookies": self.cookies, "allow_redirects": False} | options
        return requests.request(method, url, timeout=60, **options)


def answer(reply):
    return SIGN_IN if reply.headers.get("Location") == "/sign-in" else reply.status_code


def open_session(stack, key):
    with closing(Client(stack.url, key)) as client:
        return client.open_session(envelope(EXERCISE))


@pytest.fixture(scope="module")
def keys(stack):
    stack.open("two-clock", EXERCISE)
    keys = stack.enrol(OWNER, "access-other", "access-revoked", "access-revoke", "access-reissue")
    with closing(Client(stack.url, stack.key)) as client:
        client.upload(
            "roster", f"id,name,section\n{OWNER},Owner,access-A\naccess-other,Other,access-B\n".encode()
        )
        for name, (role, *sections) in STAFF.items():
            keys[name] = client.operate("add_staff", id=name, name=name, role=role, sections=sections)["key"]
    return keys


@pytest.fixture(scope="module")
def callers(stack, keys):
    session_key = open_session(stack, keys[OWNER]).api_key
    held = [None, session_key, keys[OWNER], keys["access-other"], keys["access-revoked"], stack.key]
    callers = Answers(*(Caller(stack, key) for key in [*held, *map(keys.get, STAFF)]))
    assert callers.revoked_key.ask("GET", f"{stack.url}/work").status_code == 200
    stack.labhour("roster", "revoke", "access-revoked")
    assert callers.revoked_staff.ask("GET", f"{stack.url}/staff").status_code == 200
    stack.labhour("staff", "revoke", "revoked_staff")
    return callers


@pytest.fixture(scope="module")
def names(stack, keys):
    """What stands for each variable of a route."""
    session = open_session(stack, keys[OWNER]).session_id
    with closing(Client(stack.url, keys[OWNER])) as client:
        submission = client.submit(EXERCISE, pack({"card.json": b"{}"}))
        client.wait_for(submission)
    return {
        **dict.fromkeys(("exercise", "exercise_id"), EXERCISE),
        **dict.fromkeys(("submission", "submission_id", "attempt_id"), submission),
        **dict.fromkeys(("session", "session_id"), session),
        "name": "two-clock",
        "path:path": f"s/{session}/inventory/lookup",
        "path:filename": "base.css",
    }


@pytest.fixture(scope="module")
def in_a_world(stack, keys):
    """The owner's attempt, and an episode of theirs that has been scored."""
    stack.open("tool-loop", WORLD, "require_server_run = false")
    with closing(Client(stack.url, keys[OWNER])) as client:
        episode = client.episode(WORLD, "never_stops")
        episode.finish()
        attempt = client.ask_tools("POST", "exercises", WORLD, "attempts", json={})["id"]
    return {"exercise_id": WORLD, "attempt_id": attempt, "session_id": episode.session_id}


def test_a_sections_ta_gets_the_transcripts_and_the_results_of_that_section_alone(stack, keys, in_a_world):
    def seen_by(ta):
        with closing(Client(stack.url, keys[ta])) as client:
            authors = client.operate("list_transcripts", exercise=WORLD)
            results = client.operate("results", exercise=WORLD)
        return in_a_world["session_id"] in str(authors), len(results["scores"]), bool(results["tasks"])

    assert [seen_by("section_ta"), seen_by("other_ta")] == [(True, 1, True), (False, 0, False)]


def test_the_table_has_every_route(monkeypatch):
    monkeypatch.setattr("gevent.spawn", lambda *_: None)  # the proxy's reaper
    settings = Settings(key="k" * 20, redis_url="unix:///never-opened")
    routes = {
        f"{service} {method} {rule.rule}"
        for service in ("console", "proxy", "tools")
        for rule in import_module(f"labhour_{service}.app").create_app(settings).url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert routes == set(TABLE)


@pytest.mark.parametrize("route", TABLE)
def test_each_caller_gets_the_tables_answer(stack, keys, callers, names, in_a_world, route):
    service, method, rule = route.split()
    names = names | in_a_world if route.startswith("tools") and rule.startswith("/v1/") else names
    url = {"console": stack.url, "proxy": stack.proxy_url, "tools": stack.tools_url}[service]
    url += re.sub("<(.+?)>", lambda variable: names[variable[1]], rule)
    if method == "DELETE":
        callers = callers._replace(session_key=Caller(stack, open_session(stack, keys[OWNER]).api_key))

    def ask(caller):
        body = (
            {"data": {"csrf_token": caller.token}} if service == "console" else {"json": BODIES.get(rule, {})}
        )
        query = QUERIES.get(rule, {})
        return caller.ask(method, url, params=query, **(body if method == "POST" else {}))

    replies = Answers(*map(ask, callers))
    assert Answers(*map(answer, replies)) == TABLE[route]
    for reply in (replies.no_key, replies.session_key, replies.other_student, replies.revoked_key):
        assert OWNER not in reply.text and names["submission"] not in reply.text
    for reply in (replies.other_ta, replies.revoked_staff):
        assert "Owner" not in reply.text and names["submission"] not in reply.text
        assert (
            OWNER not in reply.text or rule == "/student"
        )  # whose refusal repeats the id that was asked for


def test_the_json_routes_take_no_cookie_and_the_pages_no_header(stack, callers):
    assert answer(callers.instructor.ask("GET", f"{stack.url}/api/instructor/ledger", headers={})) == 401
    assert answer(callers.instructor.ask("GET", f"{stack.url}/roster", cookies={})) == SIGN_IN


@pytest.mark.parametrize("action", ["revoke", "reissue"])
def test_ending_a_key_ends_its_sessions_and_browser_logins_and_no_one_elses(stack, keys, callers, action):
    student = f"access-{action}"
    browser, session = Caller(stack, keys[student]), open_session(stack, keys[student])
    agent = Caller(stack, session.api_key)

    def answers():
        replies = [
            browser.ask("GET", f"{stack.url}/work"),
            browser.ask("GET", f"{stack.url}/api/status"),
            agent.ask("POST", f"{session.base_url}/chat/completions", json=BODIES["/v1/chat/completions"]),
            agent.ask("POST", f"{session.tools_url}/inventory/lookup", json=LOOKUP),
        ]
        return list(map(answer, replies))

    assert answers() == [200] * 4
    stack.labhour("roster", action, student)
    assert answers() == [SIGN_IN, 401, 401, 404]
    stack.labhour("roster", "reissue", student)
    assert answers() == [SIGN_IN, 401, 401, 404]
    assert callers.student.ask("GET", f"{stack.url}/work").status_code == 200
    assert callers.session_key.ask("GET", f"{stack.proxy_url}/v1/session").status_code == 200
