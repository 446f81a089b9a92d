"""An exercise's final run, and the release of its grades."""

from flask import render_template

from labhour_console.course import current_course
from labhour_console.operations.work import exercises, finals
from labhour_console.pages.page import Page


def final_page(exercise: str) -> str:
    course = current_course()
    found, run = (
        exercises.show_exercise(course, exercise=exercise),
        finals.final_run(course, exercise=exercise),
    )
    may_start = found.has_final and course.principal.is_instructor and (run.due or run.erred)
    plan = finals.plan_final(course, exercise=exercise) if may_start else None
    return render_template("final.html", exercise=found, run=run, plan=plan)


def final_live(exercise: str) -> str:
    return render_template("parts/final.html", run=finals.final_run(current_course(), exercise=exercise))


def start_final(exercise: str) -> str:
    return f"Teams being run: {finals.start_final(current_course(), exercise=exercise).running}."


def release(exercise: str) -> str:
    finals.release(current_course(), exercise=exercise)
    return "The grades are released."


PAGES = [
    Page("/exercises/<exercise>/final", "staff", final_page, (start_final, release)),
    Page("/exercises/<exercise>/final/live", "staff", final_live),
]
