"""Opening exercises, and one exercise's settings: its policy, closing time, extensions and pairs."""

from typing import Any
from zoneinfo import available_timezones

from flask import flash, render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.people import roster
from labhour_console.operations.room import rescue
from labhour_console.operations.work import exercises, labs, policies
from labhour_console.pages.page import Page, fields, go_to
from labhour_console.pages.policy_form import policy_from
from labhour_console.pages.tabs import tabs
from labhour_core.course.rehearsal import beside, real
from labhour_core.errors import Refusal

_ZONES = sorted(available_timezones())


def exercises_page() -> str:
    course = current_course()
    return render_template(
        "exercises.html",
        exercises=exercises.list_exercises(course)[::-1],
        labs=labs.list_labs(course),
        enrolled=bool(real(roster.list_students(course))),
        timezone=course.zone().key,
        zones=_ZONES,
    )


def open_exercise() -> Response:
    policy = {"live": live} if (live := request.form.get("live")) else {}
    given = fields("lab", "id", "opens_at", "closes_at")
    opened = exercises.open_exercise(current_course(), policy=policy, **given)
    flash(f"{opened.id} is open, with these settings.")
    return go_to("settings_page", exercise=opened.id)


def set_timezone() -> str:
    zone = rescue.timezone(current_course(), **fields("name"))
    return f"The class's time zone is {zone.timezone}."


def settings_page(exercise: str) -> str:
    course = current_course()
    found, students = exercises.show_exercise(course, exercise=exercise), roster.list_students(course)
    taking = beside(found, students)
    return render_template(
        "settings.html",
        **tabs(exercise),
        exercise=found,
        **policies.features(course, course.store.exercises.get(exercise))._asdict(),
        sections=list(dict.fromkeys([*course.sections(), *found.sections])),
        names={one.id: one.name for one in students},
        choices=["", *((one.id, f"{one.name} ({one.id})") for one in taking)],
    )


def set_policy(exercise: str) -> str:
    exercises.set_exercise(
        current_course(), exercise=exercise, policy=policy_from(request.form), **fields("reason")
    )
    return "The policy is saved."


def set_closing(exercise: str) -> str:
    changed = exercises.set_exercise(current_course(), exercise=exercise, **_times())
    return "The times are saved." if changed.closes_at else f"{exercise} has no closing time."


def set_section_times(exercise: str) -> str:
    if not (section := fields("section")["section"]):
        raise Refusal("invalid_request", "Choose a section.")
    exercises.set_exercise(current_course(), exercise=exercise, section=section, **_times())
    return f"The times of {section} are saved."


def _times() -> dict[str, Any]:
    """A field that was emptied removes its time."""
    return {name: text or "none" for name, text in fields("opens_at", "closes_at").items()}


def restart_timer(exercise: str) -> str:
    exercises.set_exercise(current_course(), exercise=exercise, restart_timer=True)
    return "The timetable starts from now."


def close(exercise: str) -> str:
    exercises.close_exercise(current_course(), exercise=exercise, **fields("reason"))
    return f"{exercise} is closed."


def reopen(exercise: str) -> str:
    exercises.open_exercise(
        current_course(), lab=current_course().store.exercises.get(exercise).lab, id=exercise
    )
    return f"{exercise} is open again."


def remove(exercise: str) -> Response:
    with_work = request.form.get("with_work") == "true"
    try:
        removed = exercises.remove_exercise(current_course(), exercise=exercise, with_work=with_work)
    except Refusal as refusal:
        if refusal.code != "exercise_has_work":
            raise
        raise Refusal(refusal.code, f"{refusal.message} To remove that too, say so below.", 409) from None
    flash(f"{exercise} is removed." + " Delete its column in the LMS yourself." * removed.in_lms)
    return go_to("exercises_page")


def extend(exercise: str) -> str:
    given = exercises.extend(current_course(), exercise=exercise, **fields("student", "minutes", "reason"))
    return f"The extension of {given.student} is {given.minutes} minutes."


def pair(exercise: str) -> str:
    chosen = [student for student in fields("first", "second", "third").values() if student]
    exercises.pair(current_course(), exercise=exercise, students=chosen)
    return f"{' and '.join(chosen)} work together." if len(set(chosen)) > 1 else f"{chosen[0]} works alone."


def pair_the_rest(exercise: str) -> str:
    return f"Pairs: {len(exercises.pair_the_rest(current_course(), exercise=exercise))}."


PAGES = [
    Page("/exercises", "staff", exercises_page, (open_exercise, set_timezone)),
    Page(
        "/exercises/<exercise>/settings",
        "staff",
        settings_page,
        (
            set_policy,
            set_closing,
            set_section_times,
            restart_timer,
            close,
            reopen,
            remove,
            extend,
            pair,
            pair_the_rest,
        ),
    ),
]
