"""A student asks for another look at a grade, and staff answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from labhour_console import times
from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_console.operations.work.grades import chosen_exercises
from labhour_console.operations.work.sheets import Text
from labhour_console.operations.work.submissions import visible_exercise
from labhour_core.errors import Refusal
from labhour_core.limits import APPEAL_MESSAGES
from labhour_store.people.students import Student
from labhour_store.work.appeals import AppealState, Said


@dataclass(frozen=True)
class Posted:
    by: str
    from_staff: bool
    at: str | None
    text: str


@dataclass(frozen=True)
class Appeal:
    exercise: str
    student: str
    name: str
    state: AppealState
    thread: list[Posted]


def _appeal(course: Course, exercise: str, student: Student, thread: Sequence[Said]) -> Appeal:
    zone = course.zone()
    posted = [Posted(one.by, one.state != "open", times.shown(one.at, zone), one.text) for one in thread]
    return Appeal(exercise, student.id, student.name, thread[-1].state, posted)


def appeal_of(course: Course, exercise: str, student: str) -> Appeal | None:
    thread = course.store.appeals.thread(exercise, student)
    return _appeal(course, exercise, course.store.students.get(student), thread) if thread else None


def _say(course: Course, exercise: str, student: str, said: Said, seen: int | None = None) -> Appeal:
    store = course.store

    def checked(thread: list[Said]) -> Said:
        if not said.text:
            raise Refusal("invalid_request", "Write what you have to say.")
        if store.exercises.get(exercise).is_held:
            raise Refusal("not_released", f"The grades of {exercise} are not released yet.", 409)
        store.students.get(student)
        (_refuse_student if said.state == "open" else _refuse_staff)(thread)
        if seen not in (None, len(thread)):
            message = f"Nothing was sent, since {thread[-1].by} has written meanwhile. Read that first."
            raise Refusal("appeal_changed", message, 409)
        return said

    store.appeals.say(exercise, student, checked)
    return _appeal(course, exercise, store.students.get(student), store.appeals.thread(exercise, student))


def _refuse_student(thread: Sequence[Said]) -> None:
    if thread and thread[-1].state == "closed":
        raise Refusal("appeal_closed", "Staff have closed this appeal, so nothing was sent.", 409)
    if sum(one.state == "open" for one in thread) >= APPEAL_MESSAGES:
        message = (
            f"An appeal takes {APPEAL_MESSAGES} messages from you, so this was not sent. Speak to staff."
        )
        raise Refusal("appeal_closed", message, 409)


def _refuse_staff(thread: Sequence[Said]) -> None:
    if not thread:
        raise Refusal("unknown_appeal", "This student has made no appeal in this exercise.", 404)


@operation("student")
def appeal(course: Course, *, exercise: str, text: Text) -> Appeal:
    """It begins the student's appeal, or adds to it and opens it again. It changes no grade."""
    found, student = visible_exercise(course, exercise), course.principal.id
    course.store.db.require_space(len(text))
    return _say(course, found.id, student, Said(text, "open", student))


@operation("staff")
def answer(
    course: Course,
    *,
    exercise: str,
    student: str,
    text: Text,
    close: bool = False,
    seen: Annotated[int, Field(ge=1)] | None = None,
) -> Appeal:
    """Whoever has read the thread gives its length as `seen`."""
    return _say(
        course, exercise, student, Said(text, "closed" if close else "answered", course.principal.id), seen
    )


@operation("staff")
def appeals(course: Course, *, exercise: str = "", section: str = "") -> list[Appeal]:
    """The open ones first, and of those the one that has waited longest."""
    students = {one.id: one for one in course.narrowed(section).students()}
    found = [
        (one.id, students[student], thread)
        for one in chosen_exercises(course, exercise)
        for student, thread in course.store.appeals.of(one.id).items()
        if student in students
    ]
    found.sort(key=lambda each: (each[2][-1].state != "open", each[2][-1].at))
    return [_appeal(course, *each) for each in found]
