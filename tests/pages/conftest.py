"""A class of the pages' own, since they pause and empty it, and a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from labhour.client import Client
from tests.console.marked import BY_HAND
from tests.deploy.classes import Served
from tests.mock_upstream import MODEL, MockUpstream
from tests.pages.browsing import PATIENCE_MS, sign_in


@pytest.fixture(scope="package")
def upstream():
    with MockUpstream() as upstream:
        yield upstream


@pytest.fixture(scope="package")
def running(upstream, tmp_path_factory):
    labs = tmp_path_factory.mktemp("labs")
    (labs / "report").mkdir()
    (labs / "report/lab.toml").write_text(BY_HAND.replace('"*.py"', '"**"'))
    live = {
        "LABHOUR_UPSTREAM_URL": upstream.url,
        "LABHOUR_UPSTREAM_MODEL": MODEL,
        "LABHOUR_UPSTREAM_SLOTS": "1",
    }
    with Served(
        tmp_path_factory.mktemp("pages"), "--trust-patches", LABHOUR_LABS=str(labs), **live
    ) as served:
        yield served
    assert "Traceback" not in served.log.read_text()


@pytest.fixture
def served(running, upstream):
    """The class, empty."""
    upstream.reset()
    client = Client(running.url, running.key)
    client.operate("purge", confirm="purge")
    client.close()
    return running


@pytest.fixture
def operate(served):
    """Sets up what a test is not about."""
    client = Client(served.url, served.key)
    yield client.operate
    client.close()


# Not for the whole run: Playwright keeps an event loop going, which would stop other tests' asyncio.run.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=["--disable-gpu"],
        )
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, served):
    """A new browser, signed in. A script's error, an alert or a breach of the CSP fails the test."""
    contexts, troubles = [], []

    def answer(dialog):
        if dialog.type != "confirm":
            troubles.append(dialog.message)
        dialog.accept()

    def visit(key, **options):
        contexts.append(browser.new_context(base_url=served.url, **options))
        contexts[-1].set_default_timeout(PATIENCE_MS)
        contexts[-1].on("dialog", answer)
        contexts[-1].on("weberror", lambda error: troubles.append(error.error))
        contexts[-1].on("console", lambda line: "Security Policy" in line.text and troubles.append(line.text))
        page = contexts[-1].new_page()
        sign_in(page, key)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert troubles == []
