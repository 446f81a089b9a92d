"""A student's work: what is open, what is left, packets and verdicts. The instructor may read it all."""

from dataclasses import asdict
from typing import Any

from labhour_console import times
from labhour_console.auth import Viewer, require_student
from labhour_console.gradebook import column, work
from labhour_console.operations import Json, Room
from labhour_console.operations.exercises import describe
from labhour_core import envelope as envelopes
from labhour_core.catalog import Catalog, Lab
from labhour_core.errors import Refusal
from labhour_core.events import Event
from labhour_core.packets import Files, pack, read_zip
from labhour_store.exercises import Exercise
from labhour_store.keys import SIMULATED
from labhour_store.submissions import Submission, unknown_submission

_WAIT_SECONDS = 10


def status(room: Room, viewer: Viewer, reached_as: str) -> Json:
    student = viewer.student
    name = room.store.students.get(student).name if student else None
    switches = room.store.room.switches()
    return {
        "role": "student" if student else "instructor",
        "student": student and {"id": student, "name": name},
        "console_url": room.settings.address("console", reached_as),
        "proxy_url": room.settings.address("proxy", reached_as),
        "paused": switches.paused,
        "fixture_only": switches.fixture_only,
        "exercises": [
            describe(room, exercise) | (standing(room, exercise, student) if student else {})
            for exercise in visible_exercises(room, viewer)
        ],
    }


def visible_exercises(room: Room, viewer: Viewer) -> list[Exercise]:
    simulated = viewer.student and viewer.student.startswith(SIMULATED)
    return [one for one in room.store.exercises.all() if simulated in (None, one.simulated)]


def visible_exercise(room: Room, viewer: Viewer, exercise_id: str) -> Exercise:
    exercises = visible_exercises(room, viewer)
    for exercise in exercises:
        if exercise.id == exercise_id:
            return exercise
    ids = ", ".join(f"{one.id} ({one.lab})" for one in exercises if one.open) or "none"
    raise Refusal("unknown_exercise", f"No exercise has the id {exercise_id!r}. Open now: {ids}.", 404)


def visible_lab(room: Room, viewer: Viewer, name: str) -> Lab:
    """An instructor's own lab stays unseen until it is opened."""
    opened = {exercise.lab for exercise in visible_exercises(room, viewer)}
    return (room.catalog if viewer.student is None or name in opened else Catalog()).get(name)


def check_envelope(exercise: Exercise, envelope: Any) -> Json:
    """The verdict of `labhour gate envelope`. Nothing is opened or recorded."""
    return envelopes.check_envelope(envelope, exercise.id, exercise.policy.bands.model_dump()).to_json()


def open_session(room: Room, viewer: Viewer, envelope: Any, reached_as: str) -> Json:
    """As the proxy's POST /v1/sessions does."""
    opened = room.store.sessions.open_as(require_student(viewer), envelope)
    return opened._asdict() | room.settings.session_urls(opened.session_id, reached_as)


def submit(room: Room, student: str, exercise: Exercise, files: Files) -> Json:
    """`files` come from `labhour_core.packets`, so they are the lab's and within the limits."""
    return {"id": room.store.submissions.submit(exercise.id, student, pack(files))}


def submissions(room: Room, student: str, exercise: Exercise) -> list[Json]:
    """Those of the student and of their partner, newest first."""
    zone = room.zone()
    return [
        {**one._asdict(), "submitted_at": times.shown(one.submitted_at, zone), "late": late}
        for one, late in work(room.store, exercise, [student])[student][::-1]
    ]


def submission(room: Room, viewer: Viewer, submission_id: str) -> Json:
    """With its verdict, which is None before the first grading, and the verdicts that this one replaced."""
    found, zone = _readable(room, viewer, submission_id), room.zone()
    gradings = [
        {"at": times.shown(at, zone), "verdict": one} for at, one in room.store.submissions.gradings(found.id)
    ]
    exercise = room.store.exercises.get(found.exercise)
    deadline = exercise.deadline(room.store.accounts.get(exercise.id, found.student).extension_minutes)
    return {
        "id": found.id,
        "student": found.student,
        "exercise": found.exercise,
        "submitted_at": times.shown(found.submitted_at, zone),
        "late": deadline is not None and found.submitted_at > deadline,
        "pending": found.pending,
        "verdict": gradings[-1]["verdict"] if gradings else None,
        "history": gradings[:-1],
    }


def wait_for_verdict(room: Room, viewer: Viewer, submission_id: str) -> None:
    """For a while. A room full of students who asked again and again would slow the grading down."""
    room.store.submissions.wait(_readable(room, viewer, submission_id).id, _WAIT_SECONDS)


def packet(room: Room, viewer: Viewer, submission_id: str) -> bytes:
    """A zip."""
    return room.store.submissions.packet(_readable(room, viewer, submission_id).packet_sha256)


def packet_files(room: Room, viewer: Viewer, submission_id: str) -> Files:
    exercise = room.store.exercises.get(_readable(room, viewer, submission_id).exercise)
    return read_zip(room.catalog.get(exercise.lab), packet(room, viewer, submission_id))


def session_events(room: Room, viewer: Viewer, session_id: str) -> list[Event]:
    owner = room.store.sessions.owner(session_id)
    if owner is None or not _may_read(room, viewer, *owner):
        raise Refusal("unknown_session", "You have no session with that id. `labhour run` prints it.", 404)
    return [event for event in room.store.ledger.trail(*owner) if event.session == session_id]


def _may_read(room: Room, viewer: Viewer, exercise: str, student: str) -> bool:
    return viewer.student in (None, student) or viewer.student in room.store.exercises.team(exercise, student)


def _readable(room: Room, viewer: Viewer, submission_id: str) -> Submission:
    found = room.store.submissions.get(submission_id)
    if not _may_read(room, viewer, found.exercise, found.student):
        raise unknown_submission()
    return found


def standing(room: Room, exercise: Exercise, student: str) -> Json:
    store, policy = room.store, exercise.policy
    account = store.accounts.get(exercise.id, student)
    partners = store.students.some(
        [one for one in store.exercises.team(exercise.id, student) if one != student]
    )
    grade = asdict(column(store, exercise, [student])[student])
    del grade["override_reason"]  # the instructor's own note
    return {
        "closes_at": times.shown(exercise.deadline(account.extension_minutes), room.zone()),
        "live": room.settings.has_upstream and account.may_go_live(policy),
        "turns_left": account.turns_left(policy),
        "tokens_left": account.tokens_left(policy),
        "partners": [partner.name for partner in partners],
        "grade": grade,
    }
