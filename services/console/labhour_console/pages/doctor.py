"""The checks of `labhour doctor`, which must show even when the store is away."""

from flask import render_template

from labhour_console.course import current_course
from labhour_console.operations.room.doctor import doctor
from labhour_console.pages.page import Page


def doctor_page() -> str:
    return render_template("doctor.html", **vars(doctor(current_course())))


PAGES = [Page("/doctor", "staff", doctor_page, needs_store=False)]
