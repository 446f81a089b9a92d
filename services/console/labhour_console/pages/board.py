"""The projector's view. It never reads the ledger, and names no one."""

from flask import render_template, request

from labhour_console.course import Course, current_course
from labhour_console.operations.room import board
from labhour_console.operations.work import results
from labhour_console.pages import charts
from labhour_console.pages.page import Page, join_address


def board_page() -> str:
    return _show("board.html", sections=current_course().sections())


def board_live() -> str:
    return _show("parts/board.html")


def _show(template: str, **more: object) -> str:
    course = current_course().narrowed(request.args.get("section", ""))
    seen = board.board(course, exercise=request.args.get("exercise", ""))
    blocks = charts.timetable(seen.exercise.timetable, seen.elapsed_ms or 0) if seen.exercise else []
    panels = (seen.exercise and _scores(course, seen.exercise.id)) or {"scatter": charts.scatter(seen.clocks)}
    return render_template(template, **vars(seen), **panels, **more, blocks=blocks, address=join_address())


def _scores(course: Course, exercise_id: str) -> dict[str, object]:
    """What a world lab shows in place of the codes and the two clocks."""
    exercise = course.store.exercises.get(exercise_id)
    if not results.is_world(course, exercise):
        return {}
    latest = results.results(course, exercise=exercise_id)
    return {
        "results": latest,
        "spread": charts.spread(latest.scores, results.grades_handed_in(course, exercise)),
    }


PAGES = [Page("/board", "staff", board_page), Page("/board/live", "staff", board_live)]
