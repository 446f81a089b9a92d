"""A student's work: what is open, what is left, packets and verdicts. Their staff may read it all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from labhour_console import times
from labhour_console.course import Course
from labhour_console.gradebook import Standing, final_grade
from labhour_console.operations import operation
from labhour_console.operations.calls.spend import Sum, sum_of
from labhour_console.operations.work import agents, meaning
from labhour_console.operations.work.exercises import Described, describe
from labhour_core.course import envelope as envelopes
from labhour_core.course.people import Role
from labhour_core.course.rehearsal import beside
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Catalog, Lab
from labhour_core.labs.packets import Files, pack
from labhour_core.results.events import Event
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Verdict
from labhour_episodes.attempt import Purpose
from labhour_store.people.students import Holder
from labhour_store.work.appeals import AppealState
from labhour_store.work.exercises import Exercise
from labhour_store.work.submissions import Submission, unknown_submission

_WAIT_SECONDS = 10


@dataclass(frozen=True)
class Person:
    id: str
    name: str


@dataclass(frozen=True)
class Own(Described):
    """An exercise as one student has it: the times are theirs."""

    upcoming: bool
    """It is not open only because their opening time has not come."""
    live: bool
    turns_left: int
    tokens_left: int
    dollars_left: float | None
    """None where there is no cap."""
    spent: Sum
    attempts_left: int | None
    """None where there is no limit."""
    partners: list[str]
    grade: Standing
    appeal: AppealState | None
    answer: str | None
    """The last word of that appeal, if it is staff's."""


@dataclass(frozen=True)
class Status:
    role: Role
    student: Person | None
    staff: Person | None
    """None for a student, and for the holder of LABHOUR_KEY."""
    console_url: str
    proxy_url: str
    tools_url: str
    paused: bool
    fixture_only: bool
    exercises: Sequence[Described]


@dataclass(frozen=True)
class OpenedSession:
    session_id: str
    api_key: str
    base_url: str
    tools_url: str


@dataclass(frozen=True)
class Submitted:
    id: str


@dataclass(frozen=True)
class _Handed(Submitted):
    student: str
    exercise: str
    submitted_at: str | None
    late: bool
    pending: bool
    purpose: Purpose


@dataclass(frozen=True)
class Listed(_Handed):
    packet_sha256: str
    summary: Grade | None


@dataclass(frozen=True)
class Earlier:
    at: str | None
    verdict: Grade


@dataclass(frozen=True)
class Judged(_Handed):
    verdict: Grade | None
    """None before the first grading, and of an upload that is only kept."""
    history: list[Earlier]
    progress: agents.Progress | None
    regrade_error: str | None
    """Why the latest regrade gave no verdict."""
    notes: list[str]


@operation("signed in")
def status(course: Course, reached_as: str) -> Status:
    who, switches = course.principal, course.store.room.switches()
    member = course.store.staff.holder_of(who.key_digest) if who.is_staff else None
    return Status(
        role=who.role,
        student=Person(who.id, course.store.students.get(who.id).name) if who.is_student else None,
        staff=Person(member.id, member.name) if member else None,
        console_url=course.settings.address("console", reached_as),
        proxy_url=course.settings.address("proxy", reached_as),
        tools_url=course.settings.address("tools", reached_as),
        paused=switches.paused,
        fixture_only=switches.fixture_only,
        exercises=[
            standing(course, exercise, who.id) if who.is_student else describe(course, exercise)
            for exercise in visible_exercises(course)
        ],
    )


def standing(course: Course, exercise: Exercise, student: str) -> Own:
    store, policy = course.store, exercise.policy
    account, window = store.accounts.get(exercise.id, student), store.windows.get(exercise, student)
    team = store.students.some(store.exercises.team(exercise.id, student))
    is_open = exercise.open and not window.is_early(store.db.now())
    own = replace(exercise, open=is_open, opens_at=window.opens_at, closes_at=window.closes_at, sections={})
    described = describe(course, own)
    if window.is_early(store.db.now()):  # Its lab is still unseen.
        described = replace(described, marking=None)
    last = store.appeals.thread(exercise.id, student)[-1:]
    return Own(
        **vars(described),
        upcoming=exercise.open and not is_open,
        live=course.settings.has_upstream and account.may_go_live(policy),
        turns_left=account.turns_left(policy),
        tokens_left=account.tokens_left(policy),
        dollars_left=account.dollars_left(policy),
        spent=sum_of(store.spending.bills(exercise.id, [student])),
        attempts_left=store.accounts.attempts_left(exercise, student),
        partners=[one.name for one in team if one.id != student],
        grade=final_grade(store, exercise, student).for_student(),
        appeal=last[0].state if last else None,
        answer=last[0].text if last and last[0].state != "open" else None,
    )


def visible_exercises(course: Course) -> list[Exercise]:
    who = course.principal
    exercises = course.store.exercises.all()
    return exercises if who.is_staff else beside(who, exercises)


def visible_exercise(course: Course, exercise_id: str) -> Exercise:
    exercises = visible_exercises(course)
    for exercise in exercises:
        if exercise.id == exercise_id:
            if course.principal.is_student:
                course.store.windows.refuse_early(exercise, course.principal.id)
            return exercise
    ids = ", ".join(f"{one.id} ({one.lab})" for one in exercises if one.open) or "none"
    raise Refusal("unknown_exercise", f"No exercise has the id {exercise_id!r}. Open now: {ids}.", 404)


def visible_lab(course: Course, name: str) -> Lab:
    """An instructor's own lab stays unseen until it has opened for this student."""
    who, windows = course.principal, course.store.windows
    if who.is_staff:
        return course.catalog.get(name)
    exercises = [one for one in visible_exercises(course) if one.lab == name]
    if exercises and all(windows.is_early(one, who.id) for one in exercises):
        windows.refuse_early(exercises[-1], who.id)
    return (course.catalog if exercises else Catalog()).get(name)


def check_envelope(exercise: Exercise, envelope: Any) -> Verdict:
    """As `labhour gate envelope` does. Nothing is opened or recorded."""
    return envelopes.check_envelope(envelope, exercise.id, exercise.policy.bands.model_dump())


@operation("student")
def open_session(course: Course, envelope: Any, reached_as: str) -> OpenedSession:
    """As the proxy's POST /v1/sessions does."""
    opened = course.store.sessions.open_as(Holder(course.principal.id, course.principal.key_digest), envelope)
    urls = course.settings.session_urls(opened.session_id, reached_as)
    return OpenedSession(opened.session_id, opened.api_key, urls["base_url"], urls["tools_url"])


def submit(course: Course, exercise: Exercise, files: Files, *, as_a_try: bool = False) -> Submitted:
    """`files` come from `labhour_core.labs.packets`, so they are the lab's and within the limits."""
    course.principal.require("student")
    lab = course.catalog.get(exercise.lab)
    if lab.spec.is_world:
        return Submitted(agents.start_attempt(course, exercise, lab, files, "try" if as_a_try else "grade"))
    if as_a_try:
        raise Refusal(
            "not_a_world", f"{exercise.id} grades files, and runs no agent. Try them with `labhour check`."
        )
    return Submitted(course.store.attempts.submit(exercise.id, course.principal.id, pack(files)))


def submissions(course: Course, student: str, exercise: Exercise) -> list[Listed]:
    """Those that count for the student, newest first."""
    store, zone = course.store, course.zone()
    window = store.windows.get(exercise, student)
    return [
        Listed(
            id=one.id,
            student=one.student,
            exercise=one.exercise,
            submitted_at=times.shown(one.submitted_at, zone),
            late=window.is_late(one.submitted_at),
            pending=one.pending,
            purpose=one.purpose,
            packet_sha256=one.packet_sha256,
            summary=one.grade,
        )
        for one in store.submissions.credited(exercise.id, store.exercises.team(exercise.id, student))[::-1]
    ]


def submission(course: Course, submission_id: str) -> Judged:
    """With its verdict, and the verdicts that this one replaced."""
    store, found, zone = course.store, readable(course, submission_id), course.zone()
    exercise = store.exercises.get(found.exercise)
    gradings = [Earlier(times.shown(at, zone), one) for at, one in store.submissions.gradings(found.id)]
    return Judged(
        id=found.id,
        student=found.student,
        exercise=found.exercise,
        submitted_at=times.shown(found.submitted_at, zone),
        late=store.windows.get(exercise, found.student).is_late(found.submitted_at),
        pending=found.pending,
        purpose=found.purpose,
        notes=list(meaning.notes(course, exercise, found)),
        verdict=gradings[-1].verdict if gradings else None,
        history=gradings[:-1],
        progress=agents.progress(course, found),
        regrade_error=found.regrade_error.message if found.regrade_error else None,
    )


def wait_for_verdict(course: Course, submission_id: str) -> None:
    """For a while. A room full of students who asked again and again would slow the grading down."""
    course.store.submissions.wait(readable(course, submission_id).id, _WAIT_SECONDS)


def packet(course: Course, submission_id: str) -> bytes:
    """A zip."""
    if not (found := readable(course, submission_id)).packet_sha256:
        raise Refusal("no_packet", "This attempt ran on its student's own machine, so it has no files.", 404)
    return course.store.submissions.packet(found)


def session_events(course: Course, session_id: str) -> list[Event]:
    owner = course.store.sessions.owner(session_id)
    if owner is None or not course.may_read_work(*owner):
        raise Refusal("unknown_session", "You have no session with that id. `labhour run` prints it.", 404)
    return [event for event in course.store.ledger.trail(*owner) if event.session == session_id]


def readable(course: Course, submission_id: str) -> Submission:
    """To anyone else, it does not exist."""
    found = course.store.submissions.get(submission_id)
    if not (course.may_read_work(found.exercise, found.student) or _is_credited(course, found)):
        raise unknown_submission()
    return found


def _is_credited(course: Course, submission: Submission) -> bool:
    """To the student who asks, or to one whom they look after, from an earlier team."""
    store, who = course.store, course.principal
    students = store.exercises.team(submission.exercise, who.id) if who.is_student else course.student_ids()
    return bool(store.submissions.holders(submission.exercise, students, [submission.upload]))
