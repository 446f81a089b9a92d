"""A world lab's tasks against its checks, for staff."""

from flask import render_template, request

from labhour_console.course import current_course
from labhour_console.operations.work import results
from labhour_console.pages.page import Page, fields
from labhour_console.pages.tabs import tabs


def results_page(exercise: str) -> str:
    return _show("results.html", exercise, **tabs(exercise))


def results_live(exercise: str) -> str:
    return _show("parts/results.html", exercise)


def _show(template: str, exercise: str, **more: object) -> str:
    course = current_course()
    found = results.results(course, exercise=exercise, handed_in="handed_in" in request.args)
    return render_template(template, results=found, fault=results.world_fault(course, exercise), **more)


def allow_retry(exercise: str) -> str:
    allowed = results.allow_retry(current_course(), exercise=exercise, **fields("reason"))
    return f"Students whose erred attempts go on: {len(allowed.students)}."


PAGES = [
    Page("/exercises/<exercise>/checks", "staff", results_page, (allow_retry,)),
    Page("/exercises/<exercise>/checks/live", "staff", results_live),
]
