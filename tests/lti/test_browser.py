"""Chromium, with third-party cookies blocked, between a served class and an LMS on another site."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.deploy.classes import Served
from tests.helpers import eventually
from tests.lti.lms import CLIENT, Lms, people
from tests.pages.browsing import PATIENCE_MS, fits_a_phone, follow, reference, row, send, sign_in


@pytest.fixture
def visit():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=["--disable-gpu", "--test-third-party-cookie-phaseout"],
        )
        troubles = []

        def visit(base_url):
            context = browser.new_context(base_url=base_url)
            context.set_default_timeout(PATIENCE_MS)
            context.on("console", lambda line: "Security Policy" in line.text and troubles.append(line.text))
            return context.new_page()

        yield visit
        browser.close()
    assert troubles == []


def opened(page, path):
    """The window that a link in the LMS's frame leads to."""
    page.goto(path)
    with page.expect_popup() as popup:
        page.frame_locator("iframe").get_by_role("button", name="Open labhour").click()
    return popup.value


@pytest.mark.slow
def test_from_registering_to_a_score_in_the_lms(tmp_path, visit):
    with Served(tmp_path) as served, Lms(served.url.replace("127.0.0.1", "localhost"), people()) as lms:
        served.open("two-clock", "week-1", "points = 10")
        owner, teacher, student = visit(lms.tool), visit(lms.url), visit(lms.url)

        sign_in(owner, served.key)
        follow(owner, "LMS")
        owner.get_by_text("Moodle", exact=True).click()
        expect(row(owner, "Initiate login URL")).to_contain_text(f"{lms.tool}/lti/login")
        send(owner, "Save", {"Issuer": lms.url, "Client id": CLIENT})
        expect(opened(teacher, "/course/u-teacher/home").get_by_role("alert")).to_contain_text(
            "One step is left"
        )
        owner.reload()
        send(owner, "This is my course")

        teacher.goto("/course/u-teacher/choose")
        picker = teacher.frame_locator("iframe")
        expect(picker.get_by_role("heading")).to_have_text("Choose an exercise")
        probe = "document.cookie = 'third=party; SameSite=None; Secure', document.cookie"
        assert teacher.frames[1].evaluate(probe) == ""
        picker.get_by_role("button", name="week-1").click()
        # Asked of the LMS itself, since the browser's driver can lose a frame that moves between sites.
        eventually(lambda: "week-1" in lms.links)
        expect(opened(teacher, "/course/u-teacher/week-1")).to_have_url(f"{lms.tool}/exercises/week-1")

        window = opened(student, "/course/u-ida/week-1")
        key = window.locator(".key").inner_text()
        assert fits_a_phone(window)
        follow(window, "Go on")
        expect(window).to_have_url(f"{lms.tool}/work/week-1")
        expect(opened(student, "/course/u-ida/home").get_by_role("heading", level=1)).to_contain_text(
            "Ida Voss"
        )
        served.labhour("start", "two-clock", "work", key=key)
        shutil.copytree(reference("two-clock"), tmp_path / "work", dirs_exist_ok=True)
        served.labhour("submit", "week-1", "work", key=key)
        eventually(lambda: lms.gradebook() == {("week-1", "u-ida"): (10, 10)})

        owner.reload()
        expect(owner.get_by_text("the LMS listed 2 students")).to_be_visible()
        assert fits_a_phone(owner)
        follow(owner, "week-1")
        eventually(lambda: owner.reload() and "sent" in row(owner, "Ida Voss").inner_text())
    log = served.log.read_text()
    assert not [word for word in ("Traceback", "PRIVATE", "eyJ", key) if word in log]
