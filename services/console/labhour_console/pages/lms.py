"""The instructor's pages for the LMS, and a student's own key."""

import json

from flask import g, make_response, render_template, request
from werkzeug.wrappers import Response

from labhour_console.auth import principal_of_student
from labhour_console.course import current_course
from labhour_console.lti.services import LmsTrouble
from labhour_console.lti.tool import Addresses, public_key, usual_addresses
from labhour_console.operations.people import lms
from labhour_console.pages.browser import sign_in_as
from labhour_console.pages.page import Page, fields, join_address


def lms_page() -> str:
    course, ours = current_course(), Addresses.under(join_address())
    joined = lms.lms_status(course)
    usual = usual_addresses(joined.platform.issuer) if joined.platform else {}
    typed = {name: value for name, value in joined.platform or () if usual.get(name) != value}
    return render_template(
        "lms.html",
        ours=ours,
        canvas=json.dumps(ours.for_canvas(), indent=2),
        public_key=public_key(course),
        given=typed,
        tallies=lms.lms_tallies(course) if joined.course else [],
        **vars(joined),
    )


def register_lms() -> str:
    lms.register_lms(current_course(), **fields("issuer", "client_id", "login_url", "token_url", "keys_url"))
    return "The registration is saved."


def confirm_course() -> str:
    joined = lms.confirm_lms_course(current_course(), **fields("offer"))
    return f"This class is now joined to {joined.title or joined.id}. Its roster is on its way."


def sync_roster() -> str:
    sync = lms.sync_lms_roster(current_course())
    if sync.trouble:
        raise LmsTrouble(sync.trouble)
    return f"The LMS lists {sync.students} students. New here: {sync.added}."


def disconnect_lms() -> str:
    lms.disconnect_lms(current_course())
    return "The LMS is disconnected. Students and staff keep their keys."


def lms_scores_page(exercise: str) -> str:
    return render_template(
        "lms_scores.html", exercise=exercise, rows=lms.lms_scores(current_course(), exercise=exercise)
    )


def resend_scores(exercise: str) -> str:
    count = lms.resend_scores(current_course(), exercise=exercise, every="every" in request.form)
    return f"Scores that will be sent in a moment: {count}."


def own_key_page() -> str:
    known = current_course().store.lms.knows(g.principal.id)
    return render_template("own_key.html", key=None, known=known)


def replace_key() -> Response:
    return shown_once(g.principal.id, lms.replace_own_key(current_course()))


def shown_once(student: str, key: str, exercise: str = "") -> Response:
    """The browser's login ended with the old key, so it is signed in again."""
    g.principal = principal_of_student(current_course(), student)
    sign_in_as(g.principal)
    return make_response(render_template("own_key.html", key=key, address=join_address(), exercise=exercise))


PAGES = [
    Page("/lms", "instructor", lms_page, (register_lms, confirm_course, sync_roster, disconnect_lms)),
    Page("/lms/scores/<exercise>", "instructor", lms_scores_page, (resend_scores,)),
    Page("/key", "student", own_key_page, (replace_key,)),
]
