"""What a regrade would change, and then doing it."""

from flask import flash, render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.work import regrading
from labhour_console.pages.page import Page, fields, go_to


def regrade_page(exercise: str) -> str:
    rerun = regrading.plan_rerun(current_course(), exercise=exercise) if "rerun" in request.args else None
    return render_template("regrade.html", report=_report(exercise), rerun=rerun)


def regrade_live(exercise: str) -> str:
    return render_template("parts/regrade.html", report=_report(exercise))


def _report(exercise: str) -> regrading.Report:
    since, rerun = request.args.get("since", 0, type=int), "rerun" in request.args
    return regrading.regrade_report(
        current_course(), exercise=exercise, since=since, dry_run=True, rerun=rerun
    )


def regrade(exercise: str) -> Response:
    regrading.regrade(current_course(), exercise=exercise, **fields("reason"), rerun="rerun" in request.args)
    flash(f"Every submission of {exercise} is being graded again. Reload to see the new verdicts.")
    return go_to("gradebook_page")


PAGES = [
    Page("/exercises/<exercise>/regrade", "instructor", regrade_page, (regrade,)),
    Page("/exercises/<exercise>/regrade/live", "instructor", regrade_live),
]
