"""Opening exercises, and one exercise's policy, closing time, extensions and pairs."""

from zoneinfo import available_timezones

from flask import flash, render_template, request
from werkzeug.wrappers import Response

from labhour_console.classroom import classroom
from labhour_console.operations import exercises, rescue, roster
from labhour_console.pages.page import Page, fields, go_to
from labhour_console.pages.policy_form import policy_from

_ZONES = sorted(available_timezones())


def exercises_page() -> str:
    room = classroom()
    return render_template(
        "exercises.html",
        exercises=exercises.list_exercises(room)[::-1],
        labs=exercises.list_labs(room),
        enrolled=any(not one["simulated"] for one in roster.list_students(room)),
        timezone=room.zone().key,
        zones=_ZONES,
    )


def open_exercise() -> Response:
    opened = exercises.open_exercise(classroom(), **fields("lab", "id", "closes_at"))
    flash(f"{opened['id']} is open, under the policy below.")
    return go_to("exercise_page", exercise=opened["id"])


def set_timezone() -> str:
    return "The class's time zone is {timezone}.".format_map(rescue.timezone(classroom(), **fields("name")))


def exercise_page(exercise: str) -> str:
    room = classroom()
    found, students = exercises.show_exercise(room, exercise=exercise), roster.list_students(room)
    taking = [one for one in students if one["simulated"] == found["simulated"]]
    return render_template(
        "exercise.html",
        exercise=found,
        names={one["id"]: one["name"] for one in students},
        choices=["", *((one["id"], f"{one['name']} ({one['id']})") for one in taking)],
    )


def set_policy(exercise: str) -> str:
    exercises.set_exercise(
        classroom(), exercise=exercise, policy=policy_from(request.form), **fields("reason")
    )
    return "The policy is saved."


def set_closing(exercise: str) -> str:
    closes_at = fields("closes_at")["closes_at"] or "never"
    changed = exercises.set_exercise(classroom(), exercise=exercise, closes_at=closes_at)
    return "The closing time is saved." if changed["closes_at"] else f"{exercise} has no closing time."


def restart_timer(exercise: str) -> str:
    exercises.set_exercise(classroom(), exercise=exercise, restart_timer=True)
    return "The timetable starts from now."


def close(exercise: str) -> str:
    exercises.close_exercise(classroom(), exercise=exercise, **fields("reason"))
    return f"{exercise} is closed."


def reopen(exercise: str) -> str:
    exercises.open_exercise(classroom(), lab=classroom().store.exercises.get(exercise).lab, id=exercise)
    return f"{exercise} is open again."


def extend(exercise: str) -> str:
    given = exercises.extend(classroom(), exercise=exercise, **fields("student", "minutes", "reason"))
    return "The extension of {student} is {minutes} minutes.".format_map(given)


def pair(exercise: str) -> str:
    chosen = [student for student in fields("first", "second", "third").values() if student]
    exercises.pair(classroom(), exercise=exercise, students=chosen)
    return f"{' and '.join(chosen)} work together." if len(set(chosen)) > 1 else f"{chosen[0]} works alone."


def pair_the_rest(exercise: str) -> str:
    return f"Pairs: {len(exercises.pair_the_rest(classroom(), exercise=exercise))}."


PAGES = [
    Page("/exercises", "instructor", exercises_page, (open_exercise, set_timezone)),
    Page(
        "/exercises/<exercise>",
        "instructor",
        exercise_page,
        (set_policy, set_closing, restart_timer, close, reopen, extend, pair, pair_the_rest),
    ),
]
