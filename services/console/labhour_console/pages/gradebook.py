"""The gradebook and its exports."""

from flask import render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations import exercises, grades, regrading
from labhour_console.pages.page import Page, download, fields


def gradebook_page() -> str:
    course, only = current_course(), request.args.get("exercise", "")
    book = grades.grades(course, exercise=only)
    return render_template("gradebook.html", book=book, only=only, exercises=exercises.list_exercises(course))


def regrade() -> str:
    begun = regrading.regrade(current_course(), **fields("exercise", "reason"))
    return f"Every packet of {begun.exercise} is being graded again. Reload to see the new verdicts."


def export() -> Response:
    layout, only = request.args.get("format", "csv"), request.args.get("exercise", "")
    text = grades.export_grades(current_course(), format=layout, exercise=only).csv
    name = "-".join(filter(None, ["grades", only, layout.removesuffix("csv")]))
    return download(text.encode(), f"{name}.csv", "text/csv")


PAGES = [
    Page("/gradebook", "staff", gradebook_page, (regrade,)),
    Page("/gradebook/export", "staff", export),
]
