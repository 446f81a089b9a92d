"""An exercise's runs, for staff to filter by task, check and mark."""

from typing import get_args

from flask import render_template, request

from labhour_console.course import current_course
from labhour_console.operations.records.runs import find_runs
from labhour_console.pages.page import Page
from labhour_console.pages.tabs import tabs
from labhour_core.transcripts.story import Code


def runs_page(exercise: str) -> str:
    course = current_course()
    view = {name: text for name in ("student", "task", "check", "mark") if (text := request.args.get(name))}
    found = find_runs(course, exercise=exercise, **view, start=max(request.args.get("start", 0, type=int), 0))
    named = course.store.students.some(list({run.student for run in found.runs}))
    names = {one.id: one.name for one in named}
    return render_template(
        "runs.html", **tabs(exercise), **vars(found), view=view, marks=get_args(Code), names=names
    )


PAGES = [Page("/exercises/<exercise>/runs", "staff", runs_page)]
