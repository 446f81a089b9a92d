"""One student's events, grouped by session."""

import heapq
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple

from labhour_console.operations import Room, operation
from labhour_core.events import Event, SessionEvent


class SessionStory(NamedTuple):
    opened: SessionEvent
    events: list[Event]


class Timeline(NamedTuple):
    sessions: list[SessionStory]
    """Newest first."""
    other_events: list[Event]


def timeline_of(room: Room, student: str, exercise: str = "") -> Timeline:
    ledger = room.store.ledger
    if exercise:
        # A refused envelope with a mistyped id is in no exercise, and is just what a stuck student has.
        ledger.flush()
        trails = (ledger.trail(one, student) for one in ("", room.store.exercises.get(exercise).id))
        events: Iterable[Event] = heapq.merge(*trails, key=attrgetter("place"))
    else:
        events = ledger.events(student)
    sessions: dict[str, SessionStory] = {}
    outside: list[Event] = []
    for event in events:
        if isinstance(event, SessionEvent):
            sessions[event.session] = SessionStory(event, [])
        else:
            (sessions[event.session].events if event.session else outside).append(event)
    return Timeline(list(sessions.values())[::-1], outside)


@operation
def timeline(room: Room, *, student: str, exercise: str = "") -> dict[str, Any]:
    """One student's sessions, newest first, each with its calls, tool calls and refusals."""
    found = room.store.students.get(student)
    whole = timeline_of(room, student, exercise)
    return {
        "id": found.id,
        "name": found.name,
        "sessions": [
            opened.to_json() | {"events": [event.to_json() for event in events]}
            for opened, events in whole.sessions
        ],
        "other_events": [event.to_json() for event in whole.other_events],
    }
