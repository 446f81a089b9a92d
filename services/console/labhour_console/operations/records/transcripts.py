"""A session's recording, for its student, their partner and their staff."""

import hmac
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_console.operations.work.submissions import session_events
from labhour_console.rosters.columns import canvas_number, meaning, plain
from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_secrets
from labhour_core.results.events import CallEvent, Event, RefusalEvent, SessionEvent, ToolEvent
from labhour_core.transcripts.recording import (
    CallStep,
    EpisodeRecord,
    Gap,
    RecordedRequest,
    Recording,
    RefusalStep,
    ServedTool,
    Step,
    ToolStep,
)
from labhour_store.blobs.transcripts import OPENING, Whose
from labhour_store.people.students import Student
from labhour_store.refusals import refusal
from labhour_store.work.episodes import StoredEpisode
from labhour_store.work.exercises import Exercise

Entries = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Author:
    pseudonym: str
    own_words: list[str]
    """The student's id, full name, email and login, which an export takes out."""
    names: list[str]
    """Each way in which a roster has named them. An export takes out every part of these."""
    sessions: list[str]


@dataclass(frozen=True)
class PurgedTranscripts:
    exercise: str


@operation("signed in")
def recording(course: Course, session: str) -> Recording:
    # First, so that a session is never called over with its last events missing.
    over = course.store.sessions.is_over(session)
    return recording_of(course, session, session_events(course, session), over)


def recording_of(course: Course, session: str, events: list[Event], over: bool) -> Recording:
    store = course.store
    opened = next(event for event in events if isinstance(event, SessionEvent))
    exercise, episode = store.exercises.get(opened.exercise or ""), store.episodes.find(session)
    entries = store.transcripts.entries(Whose(exercise.id, opened.student or "", session))
    opening = entries.get(OPENING, {})
    return Recording(
        labhour_recording=1,
        session=session,
        student=opened.student or "",
        exercise=exercise.id,
        lab=exercise.lab,
        began_ms=opened.at_ms,
        over=over and (episode is None or episode.grade is not None or episode.ending is None),
        envelope=opened.envelope,
        tools=opening.get("tools") if episode else _frozen_tools(course, exercise),
        episode=_episode(course, episode, opening.get("prompt", "")) if episode else None,
        steps=tuple(step for event in events if (step := _step(course, event, entries, bool(episode)))),
    )


@operation("signed in")
def progress(course: Course, session: str) -> str:
    """A value that changes whenever the recording may have, and costs no reading of it."""
    owner = course.store.sessions.owner(session)
    if owner is None or not course.may_read_work(*owner):
        raise Refusal("unknown_session", "You have no session with that id.", 404)
    return f"{course.store.ledger.trail_length(*owner)}-{course.store.sessions.is_over(session):d}"


@operation("staff")
def list_transcripts(course: Course, *, exercise: str) -> list[Author]:
    """A pseudonym is the same in every exercise, and cannot be undone without the instructor's key."""
    found, secret = course.store.exercises.get(exercise), course.settings.key.get_secret_value().encode()
    authors = [
        Author(
            "student-" + hmac.digest(secret, f"pseudonym {one.id}".encode(), "sha256").hex()[:10],
            _own_words(one),
            [one.name, *_cells(one, "name", "first", "last")],
            course.store.sessions.of(found.id, one.id),
        )
        for one in course.students()
    ]
    return sorted(authors, key=lambda author: author.pseudonym)


def _own_words(student: Student) -> list[str]:
    words = [student.id, student.name, student.email, student.login, *_cells(student, "id", "login", "email")]
    mailboxes = [word.partition("@")[0] for word in words if word]
    return list(dict.fromkeys(filter(None, [*words, *mailboxes])))


def _cells(student: Student, *meanings: str) -> list[str]:
    """Of the roster. Canvas's ID is a small number of its own, which no student types."""
    cells = dict(student.identity)
    if canvas_number(cells):
        cells = {header: cell for header, cell in cells.items() if plain(header) != "id"}
    return [cell for header, cell in cells.items() if cell and meaning(header) in meanings]


@operation("instructor")
def purge_transcripts(course: Course, *, exercise: str) -> PurgedTranscripts:
    course.store.transcripts.purge(course.store.exercises.get(exercise).id, course.store.students.ids())
    return PurgedTranscripts(exercise)


def _step(course: Course, event: Event, entries: Entries, in_a_world: bool) -> Step | None:
    if isinstance(event, RefusalEvent):
        said = Refusal(event.codes[0], "")
        with suppress(KeyError):
            said = refusal(said.code)
        return RefusalStep(
            at_ms=event.at_ms, code=said.code, count=event.count, status=said.status, message=said.message
        )
    if not isinstance(event, CallEvent | ToolEvent):
        return None
    entry = entries.get(event.transcript or "", {})
    gap: Gap = "" if entry else _gap(event.transcript)
    if isinstance(event, CallEvent):
        return CallStep(
            **({"path": "/embeddings" * event.embeddings} | dict(entry)),
            gap=gap,
            at_ms=event.at_ms,
            ms=event.t_generate_ms,
            queued_ms=event.t_queue_ms,
            model=event.live_model or event.model,
            backend=event.backend,
            outcome=event.outcome,
            tokens=event.tokens,
            prompt_tokens=event.input_tokens,
            prompt_sha256=event.prompt_sha256,
            text=event.reply,
            asked=tuple(RecordedRequest(name=one.name, args=one.args) for one in event.tool_calls),
        )
    if in_a_world:
        # Its grade rests on them, so a world's calls are whole under any policy.
        with suppress(Refusal):
            whole = compact(course.store.episodes.ledger(event.session).whole_call(event)._asdict())
            entry, gap = json.loads(without_secrets(whole)), ""
    return ToolStep(
        name=event.name,
        args=entry.get("args", event.args),
        result=entry.get("result"),
        status=event.status,
        at_ms=event.at_ms,
        ms=event.t_execute_ms,
        gap=gap,
    )


def _gap(said: str | None) -> Gap:
    gaps: dict[str | None, Gap] = {None: "hashes", "quota": "quota", "disk": "disk"}
    return gaps.get(said, "gone")


def _frozen_tools(course: Course, exercise: Exercise) -> tuple[ServedTool, ...] | None:
    with suppress(Refusal):
        return ServedTool.of(course.catalog.get(exercise.lab).spec.tools)
    return None


def _episode(course: Course, episode: StoredEpisode, prompt: str) -> EpisodeRecord:
    graded, changes = episode.grade, None
    with suppress(Refusal):
        changes = course.store.episodes.changes(episode.id)
    return EpisodeRecord(
        prompt=prompt,
        answer=episode.ending.answer if episode.ending else None,
        grade=graded.to_json() if graded else None,
        changes=changes or (),
        continues=episode.continues,
    )
