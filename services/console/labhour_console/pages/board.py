"""The projector's view. It is made from counters alone, and names no one."""

from flask import render_template, request

from labhour_console.course import current_course
from labhour_console.operations import board
from labhour_console.pages import charts
from labhour_console.pages.page import Page, join_address


def board_page() -> str:
    return _show("board.html")


def board_live() -> str:
    return _show("parts/board.html")


def _show(template: str) -> str:
    seen = board.board(current_course(), exercise=request.args.get("exercise", ""))
    blocks = charts.timetable(seen.exercise.timetable, seen.elapsed_ms or 0) if seen.exercise else []
    scatter = charts.scatter(seen.clocks)
    return render_template(template, **vars(seen), blocks=blocks, scatter=scatter, address=join_address())


PAGES = [Page("/board", "staff", board_page), Page("/board/live", "staff", board_live)]
