"""The checks of `labhour doctor`, which must show even when the store is away."""

from flask import render_template

from labhour_console.classroom import classroom
from labhour_console.operations.doctor import doctor
from labhour_console.pages.page import Page


def doctor_page() -> str:
    return render_template("doctor.html", **doctor(classroom()))


PAGES = [Page("/doctor", "instructor", doctor_page, needs_store=False)]
