"""The projector's view. It is made from counters alone, and names no one."""

from flask import render_template, request

from labhour_console.classroom import classroom
from labhour_console.operations import Json, board
from labhour_console.pages import charts
from labhour_console.pages.page import Page, join_address


def board_page() -> str:
    return render_template("board.html", **_seen())


def board_live() -> str:
    return render_template("parts/board.html", **_seen())


def _seen() -> Json:
    seen = board.board(classroom(), exercise=request.args.get("exercise", ""))
    blocks = charts.timetable(seen["exercise"]["timetable"], seen["elapsed_ms"]) if seen["exercise"] else []
    return seen | {"blocks": blocks, "scatter": charts.scatter(seen["clocks"]), "address": join_address()}


PAGES = [Page("/board", "instructor", board_page), Page("/board/live", "instructor", board_live)]
