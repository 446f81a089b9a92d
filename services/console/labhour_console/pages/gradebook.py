"""The gradebook and its exports."""

from flask import render_template, request
from werkzeug.wrappers import Response

from labhour_console.classroom import classroom
from labhour_console.operations import exercises, grades
from labhour_console.pages.page import Page, download, fields


def gradebook_page() -> str:
    room, only = classroom(), request.args.get("exercise", "")
    book = grades.grades(room, exercise=only)
    return render_template("gradebook.html", book=book, only=only, exercises=exercises.list_exercises(room))


def regrade() -> str:
    started = grades.regrade(classroom(), **fields("exercise", "reason"))
    return "Every packet of {exercise} is being graded again. Reload to see the new verdicts.".format_map(
        started
    )


def export() -> Response:
    layout, only = request.args.get("format", "csv"), request.args.get("exercise", "")
    text = grades.export_grades(classroom(), format=layout, exercise=only)["csv"]
    name = "-".join(filter(None, ["grades", only, layout.removesuffix("csv")]))
    return download(text.encode(), f"{name}.csv", "text/csv")


PAGES = [
    Page("/gradebook", "instructor", gradebook_page, (regrade,)),
    Page("/gradebook/export", "instructor", export),
]
