"""One student as the instructor sees them. The id is in the query, since it may hold any character."""

from flask import render_template, request
from werkzeug.wrappers import Response

from labhour_console import times
from labhour_console.classroom import classroom
from labhour_console.operations import Json, board, exercises, grades, rescue, roster
from labhour_console.operations.timeline import Timeline, timeline_of
from labhour_console.pages import charts
from labhour_console.pages.page import Page, fields
from labhour_console.pages.roster import new_keys

_SESSIONS = 30
_EVENTS = 100


def student_page() -> str:
    room, student = classroom(), _student()
    seen = board.student(room, student=student, exercise=request.args.get("exercise", ""))
    if exercise := seen["exercise"]:
        seen["submissions"] = grades.student_submissions(room, exercise=exercise["id"], student=student)
        seen |= _timeline(timeline_of(room, student, exercise["id"]))
    zone = room.zone()
    return render_template(
        "student.html",
        exercises=[one for one in exercises.list_exercises(room) if one["simulated"] == seen["simulated"]],
        time_of=lambda event: times.in_zone(event.at, zone),
        **seen,
    )


def _timeline(whole: Timeline) -> Json:
    """The newest of each kind, since a looping agent can leave tens of thousands of events."""
    sessions = whole.sessions[:_SESSIONS]
    lists = [whole.other_events, *(session.events for session in sessions)]
    return {
        "sessions": [(session, charts.bars(session.events[-_EVENTS:])) for session in sessions],
        "other_events": whole.other_events[-_EVENTS:][::-1],
        "shortened": len(whole.sessions) > _SESSIONS or max(map(len, lists)) > _EVENTS,
    }


def _student() -> str:
    return request.args.get("id", "")


def top_up() -> str:
    amounts = {name: text for name, text in fields("turns", "tokens").items() if text}
    left = rescue.top_up(classroom(), student=_student(), **fields("exercise", "reason"), **amounts)
    return "Topped up: {turns_left:,} turns and {tokens_left:,} tokens are left.".format_map(left)


def free() -> str:
    return "Calls ended: {calls}.".format_map(
        rescue.free(classroom(), student=_student(), **fields("reason"))
    )


def volunteer() -> str:
    named = rescue.volunteer(classroom(), student=_student(), **fields("exercise", "on", "reason"))
    return f"This student is {'now' if named['volunteer'] else 'no longer'} a volunteer."


def override() -> str:
    given = fields("exercise", "score", "reason")
    given["score"] = given["score"].replace(",", ".") or None
    score = grades.override(classroom(), student=_student(), **given)["score"]
    return "The verdicts count again." if score is None else f"The score is {score:g}, by override."


def reissue() -> Response:
    return new_keys(roster.reissue(classroom(), students=[_student()], **fields("reason")))


def revoke() -> str:
    roster.revoke(classroom(), student=_student(), **fields("reason"))
    return "The key no longer works, nor do its sessions and browser logins."


PAGES = [Page("/student", "instructor", student_page, (top_up, free, volunteer, override, reissue, revoke))]
