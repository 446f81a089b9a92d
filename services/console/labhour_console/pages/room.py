"""The staff's private view of the room, and the switches for all of it."""

from flask import render_template, request

from labhour_console.course import current_course
from labhour_console.operations.room import board, rescue
from labhour_console.operations.work import exercises
from labhour_console.pages.page import Page, fields


def room_page() -> str:
    course = current_course()
    choices = {"exercises": exercises.list_exercises(course), "sections": course.sections()}
    return render_template("room.html", **choices, **vars(_seen()))


def room_live() -> str:
    return render_template("parts/room.html", **vars(_seen()))


def _seen() -> board.Watched:
    page = max(request.args.get("page", 1, type=int), 1)
    exercise, section = request.args.get("exercise", ""), request.args.get("section", "")
    return board.watch(current_course(), exercise=exercise, section=section, page=page)


def pause() -> str:
    paused = rescue.pause(current_course(), **fields("on", "reason")).paused
    return "New model calls are refused until you resume." if paused else "The room goes on."


def fixture_only() -> str:
    only = rescue.fixture_only(current_course(), **fields("on", "reason")).fixture_only
    return "The fixture answers every new call." if only else "Each exercise's policy applies again."


PAGES = [
    Page("/room", "staff", room_page, (pause, fixture_only)),
    Page("/room/live", "staff", room_live),
]
