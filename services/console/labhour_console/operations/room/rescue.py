"""What staff do for the room or for one student during class. Each is logged with its reason."""

from dataclasses import dataclass
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import Field

from labhour_console.course import Course
from labhour_console.operations import Reason, operation
from labhour_console.operations.calls.spend import Dollars
from labhour_core.errors import Refusal

Amount = Annotated[int, Field(ge=0, le=10**9)]


@dataclass(frozen=True)
class Left:
    student: str
    turns_left: int
    tokens_left: int
    dollars_left: float | None


@dataclass(frozen=True)
class Freed:
    student: str
    calls: int


@dataclass(frozen=True)
class Volunteer:
    student: str
    volunteer: bool


@dataclass(frozen=True)
class Paused:
    paused: bool


@dataclass(frozen=True)
class FixtureOnly:
    fixture_only: bool


@dataclass(frozen=True)
class Zone:
    timezone: str


@operation("staff")
def top_up(
    course: Course,
    *,
    exercise: str,
    student: str,
    turns: Amount = 0,
    tokens: Amount = 0,
    dollars: Dollars = 0,
    reason: Reason,
) -> Left:
    policy = course.store.exercises.get(exercise).policy
    course.store.accounts.top_up(
        exercise, course.store.students.get(student).id, turns, tokens, reason, dollars
    )
    account = course.store.accounts.get(exercise, student)
    return Left(
        student, account.turns_left(policy), account.tokens_left(policy), account.dollars_left(policy)
    )


@operation("staff")
def free(course: Course, *, student: str, reason: Reason) -> Freed:
    return Freed(student, course.store.room.free(course.store.students.get(student).id, reason))


@operation("staff")
def volunteer(course: Course, *, exercise: str, student: str, on: bool = True, reason: Reason) -> Volunteer:
    if on and course.store.exercises.get(exercise).policy.live == "off":
        message = f'In {exercise}, live is off. Set its policy to live = "volunteers" first.'
        raise Refusal("live_not_allowed", message)
    who = course.store.exercises.get(exercise).id, course.store.students.get(student).id
    course.store.accounts.name_volunteer(*who, on, reason)
    return Volunteer(student, on)


@operation("staff of every section")
def pause(course: Course, *, on: bool = True, reason: Reason) -> Paused:
    course.store.room.switch("paused", on, reason)
    return Paused(on)


@operation("staff of every section")
def fixture_only(course: Course, *, on: bool = True, reason: Reason) -> FixtureOnly:
    course.store.room.switch("fixture_only", on, reason)
    return FixtureOnly(on)


@operation("instructor")
def timezone(course: Course, *, name: str = "") -> Zone:
    """Set the class's time zone, if a name is given. Closing times already set do not move."""
    if name:
        zones = {zone.casefold(): zone for zone in available_timezones()}
        if (zone := zones.get(name.strip().replace(" ", "_").casefold())) is None:
            raise Refusal("invalid_time", f"{name!r} is not a time zone. Name one such as Europe/Lisbon.")
        course.store.room.set_timezone(zone)
    return Zone(course.zone().key)
