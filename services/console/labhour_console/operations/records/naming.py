"""The sessions that someone may mean by the start of an id, or by `last`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_console.operations.work.submissions import session_events
from labhour_core.errors import Refusal
from labhour_core.results.events import SessionEvent


@dataclass(frozen=True)
class NamedSession:
    id: str
    age_ms: int


@operation("signed in")
def named_sessions(course: Course, name: str) -> list[NamedSession]:
    """Two at most, which shows that a name is ambiguous. Only those whose events the caller may read."""
    candidates = _last(course) if name == "last" else _beginning_with(course, name)
    return list(islice(filter(None, (_if_readable(course, one) for one in candidates)), 2))


def _if_readable(course: Course, session: str) -> NamedSession | None:
    try:
        events = session_events(course, session)
    except Refusal:
        return None
    return NamedSession(session, course.store.db.now() - events[-1].at_ms) if events else None


def _beginning_with(course: Course, prefix: str) -> Iterator[str]:
    store, who = course.store, course.principal
    looked_after = [] if who.is_student else course.student_ids()
    for exercise in store.exercises.all() if prefix else ():
        students = store.exercises.team(exercise.id, who.id) if who.is_student else looked_after
        yield from store.sessions.beginning_with(prefix, exercise.id, students)


def _last(course: Course) -> Iterator[str]:
    """The newest that a student began themselves: not a partner's, nor one that the server ran."""
    exercises = course.store.exercises.all() if course.principal.is_student else ()
    if begun := [event for exercise in exercises for event in islice(_own_openings(course, exercise.id), 1)]:
        yield max(begun, key=lambda event: event.place).session


def _own_openings(course: Course, exercise: str) -> Iterator[SessionEvent]:
    for event in course.store.ledger.trail_backwards(exercise, course.principal.id):
        if isinstance(event, SessionEvent):
            episode = course.store.episodes.find(event.session)
            if episode is None or episode.ran_on == "laptop":
                yield event
