"""Signing in with a key, and out."""

from flask import render_template, session
from werkzeug.wrappers import Response

from labhour_console.auth import principal_of_key
from labhour_console.course import current_course
from labhour_console.pages.page import LOGIN, Page, fields, go_to, signed_in
from labhour_core.errors import Refusal
from labhour_store.keys import digest


def home() -> Response:
    """Staff land on a page without names, since this browser may be on the projector."""
    who = signed_in()
    return go_to("sign_in_page" if who is None else "exercises_page" if who.is_staff else "work_page")


def sign_in_page() -> str:
    return render_template("sign_in.html", ended=LOGIN in session and signed_in() is None)


def sign_in() -> Response:
    key = fields("key")["key"].removeprefix("LABHOUR_KEY=")
    try:
        principal_of_key(current_course(), key)
    except Refusal as refusal:
        message = (
            "This key is unknown, or it was revoked or replaced. "
            "Check it against your slip, or ask the instructor for a new one."
        )
        raise Refusal(refusal.code, message, refusal.status) from None
    session.clear()
    session[LOGIN] = digest(key)
    return go_to("home")


def sign_out() -> Response:
    session.clear()
    return go_to("sign_in_page")


PAGES = [Page("/", "anyone", home), Page("/sign-in", "anyone", sign_in_page, (sign_in, sign_out))]
