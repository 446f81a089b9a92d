"""The addresses that the LMS sends a browser to. Only these may be shown inside the LMS's frames."""

import io
from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from pylti1p3.deep_link import DeepLink
from pylti1p3.deep_link_resource import DeepLinkResource
from werkzeug.wrappers import Response

from labhour_console.auth import principal_of_student
from labhour_console.course import Course, current_course
from labhour_console.lti import columns, launches, people, tool
from labhour_console.lti.claims import Launch, LmsPerson
from labhour_console.lti.gradebook import line_item
from labhour_console.pages.browser import sign_in_as
from labhour_console.pages.lms import shown_once
from labhour_console.pages.page import as_refused, go_to, join_address
from labhour_core.course.lms import LAUNCH_BYTES
from labhour_core.course.rehearsal import is_simulated, real
from labhour_core.errors import Refusal
from labhour_store import StoreError
from labhour_store.work.exercises import Exercise
from labhour_web.app import note, read_body

lti = Blueprint("lti", __name__, url_prefix="/lti")

_LOGIN_FIELDS = ("iss", "login_hint", "target_link_uri", "lti_message_hint", "lti_deployment_id", "client_id")
# These pages act on no login, so framing them gains nothing. Their forms lead to the LMS and its redirects.
_FRAMED = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'"


def _framed(template: str, status: int = 200, **values: Any) -> Response:
    page = render_template(template, **values)
    return Response(page, status, {"Content-Security-Policy": _FRAMED}, "text/html")


@lti.before_request
def read_form() -> None:
    request.stream = io.BytesIO(read_body(LAUNCH_BYTES))
    current_course().store.check()


@lti.errorhandler(Refusal)
@lti.errorhandler(StoreError)
def refuse(error: Exception) -> Response:
    refusal = as_refused(error)
    note(code=refusal.code)
    return _framed("lti_refused.html", refusal.status, refusal=refusal)


@lti.get("/keys")
def keys() -> dict[str, Any]:
    course = current_course()
    return {"keys": tool.registration(course).get_jwks() if course.store.lms.platform() else []}


@lti.route("/login", methods=["GET", "POST"])
def login() -> ResponseReturnValue:
    """In a frame our cookies are a third party's, so signing in begins again in a window of its own."""
    course, ours = current_course(), tool.Addresses.under(join_address())
    launches.check_login(course)
    is_framed = request.headers.get("Sec-Fetch-Dest") != "document" and "own_window" not in request.values
    if is_framed and not request.values.get("target_link_uri", "").startswith(ours.choose):
        given = {name: request.values[name] for name in _LOGIN_FIELDS if name in request.values}
        return _framed("lti_window.html", given=given)
    return launches.begin(course, ours.launch)


@lti.route("/launch", methods=["GET", "POST"])
def launch() -> ResponseReturnValue:
    if request.method != "POST":
        return go_to("home")
    course = current_course()
    launched, person = launches.verified(course)
    launches.admit_course(course, launched, person)
    role, listed_as_student = people.place_of(course, person)
    if launched.is_choosing:
        return _picker(course, launched, person)
    found = course.store.exercises.find(launched.exercise) if launched.exercise else None
    exercise = found.id if found and not is_simulated(found) else ""
    if exercise and launched.column_url:
        columns.note_link(course.store, exercise, launched.column_url)
    if role == "student":
        return _as_student(course, person, exercise)
    sign_in_as(people.staff_of(course, person, role, listed_as_student))
    return go_to("exercise_page", exercise=exercise) if exercise else go_to("home")


def _as_student(course: Course, person: LmsPerson, exercise: str) -> Response:
    """A key is stored only as its hash, so one who has never used theirs is given a new one."""
    students, student = course.store.students, people.student_of(course.store, person).id
    note(student=student)
    if student not in students.connected():
        return shown_once(
            student, students.reissue([student], "first launch from the LMS")[student], exercise
        )
    sign_in_as(principal_of_student(course, student))
    return go_to("lab_page", exercise=exercise) if exercise else go_to("home")


def _picker(course: Course, launched: Launch, person: LmsPerson) -> Response:
    """Each exercise is a form that takes its signed link straight back to the LMS."""
    if person.role == "student" or not launched.return_url:
        raise Refusal("instructor_only", "Only the course's staff can add a link to an exercise.", 403)
    settings: Any = {"data": launched.return_data}
    signer = DeepLink(tool.registration(course), launched.deployment, settings)
    exercises = real(course.store.exercises.all())[::-1]
    links = [(one, signer.get_response_jwt([_link(course, one)])) for one in exercises]
    return _framed("lti_choose.html", links=links, return_url=launched.return_url)


def _link(course: Course, exercise: Exercise) -> DeepLinkResource:
    link = DeepLinkResource().set_title(exercise.id).set_url(tool.Addresses.under(join_address()).launch)
    link.set_custom_params({"exercise": exercise.id})
    return link.set_lineitem(line_item(exercise))
