"""The TAs and instructors, and the page on which a new one's key is shown."""

from flask import make_response, render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.people import staff
from labhour_console.pages.page import Page, fields, join_address


def staff_page() -> str:
    course = current_course()
    return render_template("staff.html", members=staff.list_staff(course), sections=course.sections())


def add_staff() -> Response:
    added = staff.add_staff(current_course(), **fields("id", "name", "role"), sections=_ticked())
    return make_response(render_template("staff_key.html", member=added, address=join_address()))


def set_staff() -> str:
    return f"Saved: {staff.set_staff(current_course(), **fields('id', 'role'), sections=_ticked()).name}."


def revoke_staff() -> str:
    return f"The key of {staff.revoke_staff(current_course(), **fields('id')).name} no longer works."


def _ticked() -> tuple[str, ...]:
    return tuple(request.form.getlist("sections"))


PAGES = [Page("/staff", "instructor", staff_page, (add_staff, set_staff, revoke_staff))]
