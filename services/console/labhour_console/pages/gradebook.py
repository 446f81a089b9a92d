"""The gradebook, its exports, and marks from a spreadsheet."""

from collections.abc import Callable

from flask import get_template_attribute, make_response, render_template, request, url_for
from markupsafe import Markup
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.gradebook import Cell
from labhour_console.operations.work import exercises, grades, marking, regrading
from labhour_console.operations.work.browsing import browse
from labhour_console.pages.page import Page, download, fields, go_to, upload
from labhour_core.errors import Refusal
from labhour_core.limits import ROSTER_BYTES

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def gradebook_page() -> str:
    course, asked = current_course(), request.args
    view = {name: asked.get(name, "") for name in ("exercise", "section", "search", "sort")}
    descending = "descending" in asked

    def link(**changes: object) -> str:
        """To this view, but for the changes."""
        kept = view | {"descending": int(descending)} | changes
        return url_for("gradebook_page", **{name: value for name, value in kept.items() if value})  # type: ignore[arg-type]

    leaf = browse(course, **view, descending=descending, page=asked.get("page", 1, type=int))
    return render_template(
        "gradebook.html",
        **vars(leaf),
        view=view,
        descending=descending,
        link=link,
        zip=zip,
        drawn=_drawing(brief=len(leaf.book.points) > 1),
        exercises=exercises.list_exercises(course),
        sections=course.sections(),
        left_out=grades.left_out_for_moodle(course, section=view["section"]),
    )


def _drawing(*, brief: bool) -> Callable[[Cell], Markup]:
    """A page has thousands of cells, and only a few that look different. Each of those is drawn once."""
    draw, drawn = get_template_attribute("parts/marks.html", "grade"), dict[tuple[object, ...], Markup]()

    def drawing(cell: Cell) -> Markup:
        look = tuple((vars(cell) | {"submission": None, "counting": bool(cell.counting)}).values())
        if look not in drawn:
            drawn[look] = draw(cell, brief=brief)
        return drawn[look]

    return drawing


def preview_regrade() -> Response:
    rerun = "rerun" in request.form
    begun = regrading.regrade(current_course(), **fields("exercise"), rerun=rerun, dry_run=True)
    return go_to("regrade_page", **vars(begun), rerun=1 if rerun else None)


def undo_regrade() -> str:
    undone = regrading.undo_regrade(current_course(), **fields("exercise"))
    return f"The latest regrade of {undone.exercise} is undone. Verdicts changed back: {len(undone.changed)}."


def import_marks() -> str | Response:
    """The form has two buttons: one only shows what the file would do."""
    files = list(upload("marks").values())
    if len(files) != 1:
        raise Refusal("invalid_marks", "Choose one file.")
    given = fields("exercise", "reason")
    given["replace"] = "replace" in request.form
    done = marking.import_marks(current_course(), files[0], **given, dry_run="save" not in request.form)
    if not done.saved:
        return make_response(render_template("marks_preview.html", **vars(done)))
    return (
        f"Saved. Overrides: {len(done.overrides)}. Comments: {len(done.comments)}. Marks: {len(done.marks)}."
    )


def export() -> Response:
    course, layout, percent = current_course(), request.args.get("format", "csv"), "percent" in request.args
    only, section = request.args.get("exercise", ""), request.args.get("section", "")
    if layout == "excel":
        data = grades.export_workbook(course, exercise=only, section=section, percent=percent).xlsx
        return download(data, "-".join(filter(None, ["grades", only])) + ".xlsx", _XLSX)
    text = grades.export_grades(course, format=layout, exercise=only, section=section, percent=percent).csv
    name = "-".join(filter(None, ["grades", only, layout.removesuffix("csv"), "percent" * percent]))
    return download(text.encode(), f"{name}.csv", "text/csv")


PAGES = [
    Page("/gradebook", "staff", gradebook_page, (preview_regrade, undo_regrade, import_marks), ROSTER_BYTES),
    Page("/gradebook/export", "staff", export),
]
