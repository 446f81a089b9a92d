"""Appeals: a student's own, and the list that staff answer."""

from flask import render_template, request

from labhour_console.course import current_course
from labhour_console.gradebook import final_grade
from labhour_console.operations.work import appeals, exercises
from labhour_console.operations.work import submissions as work
from labhour_console.pages.page import Page, fields


def appeal_page(exercise: str) -> str:
    course = current_course()
    found, student = work.visible_exercise(course, exercise), course.principal.id
    own, appeal = work.standing(course, found, student), appeals.appeal_of(course, found.id, student)
    return render_template("appeal.html", exercise=own, appeal=appeal)


def appeal(exercise: str) -> str:
    appeals.appeal(current_course(), exercise=exercise, **fields("text"))
    return "Your appeal is sent. The answer will be on this page."


def appeals_page() -> str:
    course, (only, section) = current_course(), (request.args.get(one, "") for one in ("exercise", "section"))
    listed = appeals.appeals(course, exercise=only, section=section)
    found = {one.id: one for one in course.store.exercises.all()}
    return render_template(
        "appeals.html",
        appeals=[(one, final_grade(course.store, found[one.exercise], one.student)) for one in listed],
        exercises={one.id: one for one in exercises.list_exercises(course)},
        only=only,
        section=section,
        sections=course.sections(),
    )


def answer() -> str:
    given = fields("exercise", "student", "text", "seen")
    done = appeals.answer(current_course(), **given, close="close" in request.form)
    return f"The appeal of {done.name} is {done.state}."


PAGES = [
    Page("/work/<exercise>/appeal", "student", appeal_page, (appeal,)),
    Page("/appeals", "staff", appeals_page, (answer,)),
]
