"""One student's events, grouped by session."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_core.results.events import Event, SessionEvent


@dataclass(frozen=True)
class SessionStory:
    opened: SessionEvent
    events: list[Event]

    def to_json(self) -> dict[str, Any]:
        return self.opened.to_json() | {"events": self.events}


@dataclass(frozen=True)
class Timeline:
    id: str
    name: str
    sessions: list[SessionStory]
    """Newest first."""
    other_events: list[Event]
    timezone: str
    """The class's. Each event's `at` is in UTC, as in the ledger."""


@operation("staff")
def timeline(course: Course, *, student: str, exercise: str = "") -> Timeline:
    """One student's sessions, each with its calls, tool calls and refusals."""
    found = course.store.students.get(student)
    ledger = course.store.ledger
    if exercise:
        # A refused envelope with a mistyped id is in no exercise, and is just what a stuck student has.
        ledger.flush()
        trails = (ledger.trail(one, student) for one in ("", course.store.exercises.get(exercise).id))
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
    return Timeline(found.id, found.name, list(sessions.values())[::-1], outside, course.zone().key)
