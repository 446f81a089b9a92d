"""An exercise's final run, and the release of its grades."""

from typing import Any

from flask import render_template, request

from labhour_console.course import current_course
from labhour_console.operations.work import exercises, finals, readiness, rubrics
from labhour_console.pages.page import Page


def final_page(exercise: str) -> str:
    course = current_course()
    state = readiness.readiness(course, exercise=exercise)
    found, run = (
        exercises.show_exercise(course, exercise=exercise),
        finals.final_run(course, exercise=exercise),
    )
    may_start = found.has_final and course.principal.is_instructor and (run.due or run.erred)
    plan = finals.plan_final(course, exercise=exercise) if may_start else None
    return render_template("final.html", exercise=found, run=run, plan=plan, state=state)


def final_live(exercise: str) -> str:
    return render_template("parts/final.html", run=finals.final_run(current_course(), exercise=exercise))


def start_final(exercise: str) -> str:
    return f"Teams being run: {finals.start_final(current_course(), exercise=exercise).running}."


def release(exercise: str) -> str:
    finals.release(current_course(), exercise=exercise)
    return "The grades are released."


def apply_rubric(exercise: str) -> str:
    pairs = zip(request.form.getlist("item"), request.form.getlist("now"), strict=False)
    renames = {item: now for item, now in pairs if now}
    reweighted: Any = request.form.get("reweighted", "propose")
    rubrics.apply_rubric(current_course(), exercise=exercise, renames=renames, reweighted=reweighted)
    return f"{exercise} has its lab's rubric now."


PAGES = [
    Page("/exercises/<exercise>/final", "staff", final_page, (start_final, release, apply_rubric)),
    Page("/exercises/<exercise>/final/live", "staff", final_live),
]
