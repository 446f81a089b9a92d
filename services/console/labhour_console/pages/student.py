"""One student as staff see them. The id is in the query, since it may hold any character."""

from typing import NamedTuple

from flask import flash, render_template, request
from werkzeug.wrappers import Response

from labhour_console import times
from labhour_console.course import current_course
from labhour_console.operations.people import personal, roster
from labhour_console.operations.records.timeline import SessionStory, Timeline, timeline
from labhour_console.operations.room import board, rescue
from labhour_console.operations.work import exercises, grades, marking
from labhour_console.pages import charts
from labhour_console.pages.page import Page, download, fields, go_to
from labhour_console.pages.roster import new_keys
from labhour_core.course.rehearsal import beside
from labhour_core.models.money import dollars_text
from labhour_core.results.events import Event
from labhour_core.results.wording import score_text

_SESSIONS = 30
_EVENTS = 100


class _Newest(NamedTuple):
    """Of each kind, since a looping agent can leave tens of thousands of events."""

    sessions: list[tuple[SessionStory, list[charts.Bar]]]
    other_events: list[Event]
    shortened: bool


def student_page() -> str:
    course, student = current_course(), _student()
    seen = board.student(course, student=student, exercise=request.args.get("exercise", ""))
    work = {}
    if exercise := seen.exercise:
        work = _newest(timeline(course, student=student, exercise=exercise.id))._asdict()
        work["submissions"] = grades.student_submissions(course, exercise=exercise.id, student=student)
    zone = course.zone()
    return render_template(
        "student.html",
        exercises=beside(seen, exercises.list_exercises(course)),
        time_of=lambda event: times.in_zone(event.at, zone),
        **vars(seen),
        **work,
    )


def _newest(whole: Timeline) -> _Newest:
    sessions = whole.sessions[:_SESSIONS]
    lists = [whole.other_events, *(session.events for session in sessions)]
    return _Newest(
        [(session, charts.bars(session.events[-_EVENTS:])) for session in sessions],
        whole.other_events[-_EVENTS:][::-1],
        len(whole.sessions) > _SESSIONS or max(map(len, lists)) > _EVENTS,
    )


def _student() -> str:
    return request.args.get("id", "")


def top_up() -> str:
    amounts = {name: text for name, text in fields("turns", "tokens", "dollars").items() if text}
    left = rescue.top_up(current_course(), student=_student(), **fields("exercise", "reason"), **amounts)
    money = "" if left.dollars_left is None else f" So is {dollars_text(left.dollars_left)}."
    return f"Topped up: {left.turns_left:,} turns and {left.tokens_left:,} tokens are left.{money}"


def free() -> str:
    freed = rescue.free(current_course(), student=_student(), **fields("reason"))
    return f"Calls ended: {freed.calls}."


def volunteer() -> str:
    named = rescue.volunteer(current_course(), student=_student(), **fields("exercise", "on", "reason"))
    return f"This student is {'now' if named.volunteer else 'no longer'} a volunteer."


def override() -> str:
    given = fields("exercise", "score", "reason")
    given["score"] = given["score"].replace(",", ".") or None
    score = marking.override(current_course(), student=_student(), **given).score
    return "The verdicts count again." if score is None else f"The score is {score_text(score)}, by override."


def comment() -> str:
    saved = marking.comment(current_course(), student=_student(), **fields("exercise", "text"))
    return (
        "The comment is saved, and the student can see it." if saved.comment else "There is no comment now."
    )


def reissue() -> Response:
    return new_keys(roster.reissue(current_course(), students=[_student()], **fields("reason")))


def revoke() -> str:
    roster.revoke(current_course(), student=_student(), **fields("reason"))
    return "The key no longer works, nor do its sessions and browser logins."


def download_data() -> Response:
    pieces = personal.export_student(current_course(), student=_student())
    return download(b"".join(pieces), "student-data.zip", "application/zip")


def erase() -> Response:
    erased = personal.erase_student(current_course(), student=_student(), **fields("confirm", "reason"))
    kept = ", ".join(f"{one.student} in {one.exercise}" for one in erased.kept)
    flash("The student is erased." + f" Partners' scores that are now overrides: {kept}." * bool(kept))
    return go_to("roster_page")


PAGES = [
    Page(
        "/student",
        "staff",
        student_page,
        (top_up, free, volunteer, override, comment, reissue, revoke, download_data, erase),
    )
]
