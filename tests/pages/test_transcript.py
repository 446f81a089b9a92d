"""A session's page, in a browser, served from the containers."""

import json
import secrets
import subprocess
import sys
from contextlib import closing

import pytest
import requests
from playwright.sync_api import expect

from labhour import Client
from labhour_core.labs.catalog import BUILT_IN, Catalog
from tests.helpers import envelope
from tests.pages.browsing import fits_a_phone, follow
from tests.proxy.rig import PROMPT, bearer

HOSTILE = (
    '<img src="/healthz?fetched" onerror="alert(1)"> ![x](/healthz?fetched) </pre><script>alert(2)</script>'
)

pytestmark = pytest.mark.containers


@pytest.fixture
def served(containers):
    return containers


@pytest.fixture
def keys(served):
    """A student's, their partner's and a classmate's."""
    return served.enrol(*(f"{role}-{secrets.token_hex(4)}" for role in ("own", "partner", "other")))


def test_the_page_follows_a_session_marks_its_slips_and_keeps_text_as_text(served, keys, visit):
    (own, key), (partner, partners_key), (_, others_key) = keys.items()
    exercise, tool = f"told-{own}", Catalog().get("two-clock").spec.tools[0]
    served.open("two-clock", exercise, 'record = "full"')
    served.labhour("exercise", "pair", exercise, own, partner)
    client = Client(served.url, key)
    session = client.open_session(envelope(exercise, local_token_budget=30000, max_turns=3))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}  # a URL is refused
    messages = [
        {"role": "system", "content": HOSTILE + "W" * 3000},
        {"role": "user", "content": [{"type": "text", "text": PROMPT}, image]},
    ]

    def call():
        offered = {"name": tool.wire_name, "description": HOSTILE, "parameters": tool.parameters}
        body = {
            "model": "fixture",
            "messages": messages,
            "tools": [{"type": "function", "function": offered}],
        }
        return requests.post(
            f"{session.base_url}/chat/completions", json=body, headers=bearer(session.api_key)
        ).json()

    page, fetched = visit(partners_key), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"/work/{exercise}")
    expect(page.locator("#record")).to_contain_text("keeps your prompts")
    follow(page, f"Session {session.session_id[:8]}")
    expect(page.get_by_text("No model or tool has been called.")).to_be_visible()

    [asked] = call()["choices"][0]["message"]["tool_calls"]
    result = requests.post(session.tools_url + tool.route, data=asked["function"]["arguments"]).json()
    expect(page.locator("#call-1 .use")).to_contain_text(json.dumps(result))
    page.locator("details.long summary").click()
    page.evaluate("getSelection().removeAllRanges()")

    for _ in range(3):
        call()
    client.close_session(session)
    client.close()
    expect(page.locator("[data-over]")).to_be_attached()
    marks = page.locator("[data-mark]").evaluate_all("marks => marks.map(mark => mark.dataset.mark)")
    assert marks == ["result_dropped", *["repeated", "not_executed"] * 2, "refused"]
    expect(page.locator("details.long pre")).to_be_visible()
    assert page.locator(".said.user").all_inner_texts() == [f"user\n{PROMPT}\n[image]"]
    assert HOSTILE in page.locator(".said.system").inner_text()
    assert (page.locator("#clocks li").count(), page.locator("#tokens g").count()) == (4, 3)
    assert fits_a_phone(page) and not [url for url in fetched if "fetched" in url]
    assert page.locator("main img").count() == 0
    assert visit(others_key).goto(page.url).status == 404


def test_staff_see_an_episodes_checks_and_what_it_changed(served, keys, visit, tmp_path):
    (own, key), *_ = keys.items()
    served.open("refund-desk", exercise := f"desk-{own}")
    with closing(Client(served.url, key)) as client, client.episode(exercise, "plain_refund") as episode:
        reference = BUILT_IN / "refund-desk/private/reference/agent.py"
        env = episode.env | {"PYTHONPATH": str(BUILT_IN), "LABHOUR_ANSWER_FILE": str(tmp_path / "answer")}
        subprocess.run([sys.executable, reference], env=env, cwd=tmp_path, check=True)
    page = visit(served.key)
    page.goto(f"/student?id={own}&exercise={exercise}")
    follow(page, "Read this session")
    expect(page.locator(".said.user").first).to_contain_text(episode.prompt)
    assert page.locator("#checks .checks li").count() and page.locator("#changes ins").count()
    assert fits_a_phone(page)
