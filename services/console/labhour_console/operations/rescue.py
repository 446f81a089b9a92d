"""What an instructor does for the room or for one student during class. Each is logged with its reason."""

from typing import Annotated
from zoneinfo import available_timezones

from pydantic import Field

from labhour_console.operations import Json, Reason, Room, operation
from labhour_core.errors import Refusal

Amount = Annotated[int, Field(ge=0, le=10**9)]


@operation
def top_up(
    room: Room, *, exercise: str, student: str, turns: Amount = 0, tokens: Amount = 0, reason: Reason
) -> Json:
    policy = room.store.exercises.get(exercise).policy
    room.store.accounts.top_up(exercise, room.store.students.get(student).id, turns, tokens, reason)
    account = room.store.accounts.get(exercise, student)
    return {
        "student": student,
        "turns_left": account.turns_left(policy),
        "tokens_left": account.tokens_left(policy),
    }


@operation
def free(room: Room, *, student: str, reason: Reason) -> Json:
    return {"student": student, "calls": room.store.room.free(room.store.students.get(student).id, reason)}


@operation
def volunteer(room: Room, *, exercise: str, student: str, on: bool = True, reason: Reason) -> Json:
    if on and room.store.exercises.get(exercise).policy.live == "off":
        message = f'In {exercise}, live is off. Set its policy to live = "volunteers" first.'
        raise Refusal("live_not_allowed", message)
    who = room.store.exercises.get(exercise).id, room.store.students.get(student).id
    room.store.accounts.name_volunteer(*who, on, reason)
    return {"student": student, "volunteer": on}


@operation
def pause(room: Room, *, on: bool = True, reason: Reason) -> Json:
    room.store.room.switch("paused", on, reason)
    return {"paused": on}


@operation
def fixture_only(room: Room, *, on: bool = True, reason: Reason) -> Json:
    room.store.room.switch("fixture_only", on, reason)
    return {"fixture_only": on}


@operation
def timezone(room: Room, *, name: str = "") -> Json:
    """Set the class's time zone, if a name is given. Closing times already set do not move."""
    if name:
        zones = {zone.casefold(): zone for zone in available_timezones()}
        if (zone := zones.get(name.strip().replace(" ", "_").casefold())) is None:
            raise Refusal("invalid_time", f"{name!r} is not a time zone. Name one such as Europe/Lisbon.")
        room.store.room.set_timezone(zone)
    return {"timezone": room.zone().key}
