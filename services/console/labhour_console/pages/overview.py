"""An exercise's own page: how the class is doing."""

from typing import Any

from flask import render_template, request, url_for

from labhour_console.course import current_course
from labhour_console.operations.work import appeals, finals, policies
from labhour_console.operations.work.overview import overview
from labhour_console.pages import charts
from labhour_console.pages.page import Page
from labhour_console.pages.tabs import tabs


def exercise_page(exercise: str) -> str:
    course, heading = current_course(), tabs(exercise)
    view: dict[str, Any] = {name: text for name in ("section", "show") if (text := request.args.get(name))}
    seen = overview(course, exercise=exercise, **view, page=request.args.get("page", 1, type=int))
    return render_template(
        "exercise.html",
        **heading,
        **vars(seen),
        view=view,
        link=lambda **changes: url_for("exercise_page", exercise=exercise, **view | changes),
        spread=charts.spread(seen.scores),
        appeals=sum(one.state == "open" for one in appeals.appeals(course, exercise=exercise)),
        sections=course.sections(),
        final=heading["about"].has_final and finals.final_run(course, exercise=exercise),
        grading=policies.how_graded(course, course.store.exercises.get(exercise)),
    )


PAGES = [Page("/exercises/<exercise>", "staff", exercise_page)]
