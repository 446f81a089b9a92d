"""Signing in with a key, and out."""

from flask import render_template
from werkzeug.wrappers import Response

from labhour_console.auth import principal_of_key
from labhour_console.course import current_course
from labhour_console.pages import browser
from labhour_console.pages.page import Page, fields, go_to
from labhour_core.errors import Refusal


def home() -> Response:
    """Staff land on a page without names, since this browser may be on the projector."""
    who = browser.signed_in(needs_store=False)
    return go_to("sign_in_page" if who is None else "exercises_page" if who.is_staff else "work_page")


def sign_in_page() -> str:
    ended = browser.has_cookie() and browser.signed_in(needs_store=False) is None
    return render_template("sign_in.html", ended=ended)


def sign_in() -> Response:
    try:
        principal = principal_of_key(current_course(), fields("key")["key"].removeprefix("LABHOUR_KEY="))
    except Refusal as refusal:
        message = (
            "This key is unknown, or it was revoked or replaced. "
            "Check it against your slip, or ask the instructor for a new one."
        )
        raise Refusal(refusal.code, message, refusal.status) from None
    browser.sign_in_as(principal)
    return go_to("home")


def sign_out() -> Response:
    browser.sign_out()
    return go_to("sign_in_page")


PAGES = [Page("/", "anyone", home), Page("/sign-in", "anyone", sign_in_page, (sign_in, sign_out))]
