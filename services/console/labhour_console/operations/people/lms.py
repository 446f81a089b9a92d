"""Joining the class to a course in an LMS, and seeing what went to it."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, get_args

from labhour_console import times
from labhour_console.course import Course
from labhour_console.lti import people, scores, tool
from labhour_console.operations import operation
from labhour_core.course.lms import Address, Delivery, LmsCourse, LmsGrade, Name, Platform, RosterSync
from labhour_core.course.rehearsal import real
from labhour_core.errors import Refusal

_REPLACE_SECONDS = 10

State = Literal["failed", "differs", "waiting", "sent"]


@dataclass(frozen=True)
class Joined:
    platform: Platform | None
    course: LmsCourse | None
    offers: dict[str, LmsCourse]
    roster: RosterSync | None
    synced_at: str | None
    gone: list[str]
    """By name."""
    unlinked: list[str]
    """The students whom the LMS does not know, and whose scores therefore stay here."""


@dataclass(frozen=True)
class Sending:
    student: str
    name: str
    points: float | None
    out_of: float
    state: State
    instead: LmsGrade | None
    """What the LMS has, where it differs."""
    at: str | None
    trouble: str
    retry_at: str | None


@dataclass(frozen=True)
class ScoreCounts:
    exercise: str
    sent: int
    failed: int
    differ: int
    doubled: str
    """Why the exercise still has a second column in the LMS, if it has."""


@operation("instructor")
def lms_status(course: Course) -> Joined:
    store, lms = course.store, course.store.lms
    sync, users, students = lms.last_sync(), lms.users(), real(store.students.all())
    names = {one.id: f"{one.name} (staff)" for one in store.staff.all()} | {
        one.id: one.name for one in students
    }
    return Joined(
        lms.platform(),
        lms.course(),
        lms.offers(),
        sync,
        times.shown(sync.at if sync else None, course.zone()),
        [names[one] for one in (sync.gone if sync else ()) if one in names],
        [one.name for one in students if one.id not in users],
    )


@operation("instructor")
def register_lms(
    course: Course,
    *,
    issuer: Address,
    client_id: Name,
    login_url: str = "",
    token_url: str = "",
    keys_url: str = "",
) -> Platform:
    """An address that is left out is Canvas's or Moodle's usual one."""
    given = {"login_url": login_url, "token_url": token_url, "keys_url": keys_url}
    addresses = tool.usual_addresses(issuer) | {name: url for name, url in given.items() if url}
    platform = Platform(issuer=issuer, client_id=client_id, **addresses)
    course.store.lms.register(platform)
    return platform


@operation("instructor")
def confirm_lms_course(course: Course, *, offer: str) -> LmsCourse:
    """From now on, that course's teachers are instructors here."""
    return course.store.lms.accept(offer)


@operation("instructor")
def disconnect_lms(course: Course) -> None:
    course.store.lms.disconnect()


@operation("instructor")
def sync_lms_roster(course: Course) -> RosterSync:
    _require_course(course)
    return people.sync_roster(course)


@operation("instructor")
def lms_tallies(course: Course) -> list[ScoreCounts]:
    tallies = []
    for exercise in real(course.store.exercises.all()):
        states = Counter(map(_state, course.store.lms.deliveries(exercise.id).values()))
        doubled = column.doubled if (column := course.store.lms.column(exercise.id)) else ""
        tallies.append(ScoreCounts(exercise.id, states["sent"], states["failed"], states["differs"], doubled))
    return tallies


def _state(one: Delivery) -> State | None:
    """None where a teacher gave a grade that we have none for, and took it back."""
    if one.sent:
        return "differs" if one.instead else "sent" if one.at else None
    return "failed" if one.trouble else "waiting"


@operation("instructor")
def lms_scores(course: Course, *, exercise: str) -> list[Sending]:
    """Failures first."""
    store, zone = course.store, course.zone()
    found = store.exercises.get(exercise)
    tried = store.lms.deliveries(found.id)
    latest = tried | {one: new for one, new in scores.owed(store, found).items() if not new.trouble}

    def row(student: str, name: str, one: Delivery, state: State) -> Sending:
        at, retry_at = (times.shown(ms or None, zone) for ms in (one.at * (state != "waiting"), one.retry_at))
        return Sending(student, name, one.points, one.out_of, state, one.instead, at, one.trouble, retry_at)

    rows = [
        row(one.id, one.name, latest[one.id], state)
        for one in store.students.all()
        if one.id in latest and (state := _state(latest[one.id]))
    ]
    return sorted(rows, key=lambda one: get_args(State).index(one.state))


@operation("instructor")
def resend_scores(course: Course, *, exercise: str, every: bool = False) -> int:
    """Try the failed ones now. With `every`, those that were sent go again too. Gives how many."""
    _require_course(course)
    lms, found = course.store.lms, course.store.exercises.get(exercise)
    afresh = {"sent": False, "trouble": "", "tries": 0, "retry_at": 0}
    again = {
        student: one.model_copy(update=afresh | {"instead": None} if one.sent else afresh)
        for student, one in lms.deliveries(found.id).items()
        if not one.sent or (every and one.points is not None)
    }
    lms.note_deliveries(found.id, again)
    lms.look_at([found.id])
    return len(again)


@operation("student")
def replace_own_key(course: Course) -> str:
    """Only for a student whom the LMS can sign in again, should someone else do this with their key."""
    store, student = course.store, course.principal.id
    if not store.lms.knows(student):
        raise Refusal("instructor_only", "Ask your instructor for a new key.", 403)
    store.db.require_space()
    if not store.lms.is_first_use(f"key of {student}", _REPLACE_SECONDS):
        raise Refusal("too_many_calls", "Your key was replaced a moment ago. Wait a little.", 429)
    return store.students.reissue([student], "asked for by the student")[student]


def _require_course(course: Course) -> None:
    if course.store.lms.course() is None:
        raise Refusal("lms_not_registered", "This class is not joined to a course in an LMS.", 404)
