"""An exercise's submissions that look copied."""

from flask import render_template

from labhour_console.course import current_course
from labhour_console.operations.work import copies
from labhour_console.pages.page import Page


def copies_page(exercise: str) -> str:
    return render_template("copies.html", **vars(copies.copies(current_course(), exercise=exercise)))


PAGES = [Page("/exercises/<exercise>/copies", "staff", copies_page)]
