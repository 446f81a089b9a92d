"""All that the class holds of one student: handed over, or erased."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from labhour_console import gradebook
from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.records import transcripts
from labhour_console.operations.work import submissions as work
from labhour_console.wire import to_text
from labhour_console.zipping import Entries, zipped
from labhour_core.course.people import Principal
from labhour_core.errors import Refusal
from labhour_core.results.events import Event, SessionEvent
from labhour_store.people.students import Student
from labhour_store.records import erasure
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Override

_KEPT = "The score stands as it was when a partner's data was erased."
_ABOUT = """\
All that this class holds of one student.

student.json                    the roster's row, and their id in the course system
ledger.jsonl                    every event that is theirs, oldest first, one on each line
EXERCISE/standing.json          their grade, comment, allowance, spending and partners
EXERCISE/line-comments.json     what staff wrote beside the lines of their files, once it is released
EXERCISE/submissions/ID.json    a submission, with every verdict that it has had
EXERCISE/submissions/ID.zip     its files
EXERCISE/sessions/ID.json       a session: its calls, its episode and, where one was kept, its transcript
"""


@dataclass(frozen=True)
class KeptRecord:
    """A partner's score that rested on the erased student's work, and is now an override."""

    exercise: str
    student: str
    score: float


@dataclass(frozen=True)
class Erased:
    student: str
    kept: list[KeptRecord]


@operation("instructor")
def export_student(course: Course, *, student: str) -> Iterator[bytes]:
    """A zip, in pieces. It is for the student, so it has only what they may see."""
    found = course.store.students.get(student)
    return zipped(_files(course.seen_by(Principal(found.id, "student")), found))


def _files(course: Course, student: Student) -> Entries:
    store = course.store
    yield "README.txt", _ABOUT
    yield "student.json", _readable(asdict(student) | {"lms_id": store.lms.users().get(student.id)})
    yield "ledger.jsonl", "".join(json.dumps(one.to_json()) + "\n" for one in store.ledger.events(student.id))
    for exercise in store.exercises.all():
        if events := list(store.ledger.trail(exercise.id, student.id)):
            yield from _work(course, exercise, student.id, events)
        if events or store.exercises.team(exercise.id, student.id)[1:]:
            standing = json.loads(to_text(work.standing(course, exercise, student.id)))
            sent = store.lms.deliveries(exercise.id).get(student.id)
            yield f"{exercise.id}/standing.json", _readable(standing | {"sent_to_lms": sent})


def _work(course: Course, exercise: Exercise, student: str, events: list[Event]) -> Entries:
    for one in course.store.submissions.of(exercise.id, [student]):
        yield f"{exercise.id}/submissions/{one.id}.json", _readable(work.submission(course, one.id))
        if one.packet_sha256:
            try:
                yield f"{exercise.id}/submissions/{one.id}.zip", work.packet(course, one.id)
            except Refusal as lost:
                yield f"{exercise.id}/submissions/{one.id}.missing.txt", lost.message
    if comments := course.store.line_comments.of(exercise.id, [student]):
        yield f"{exercise.id}/line-comments.json", _readable([one._asdict() for one in comments])
    sessions: dict[str | None, list[Event]] = {}
    for event in events:
        sessions.setdefault(event.session, []).append(event)
    for session, own in sessions.items():
        if session and any(isinstance(event, SessionEvent) for event in own):
            recording = transcripts.recording_of(course, session, own, course.store.sessions.is_over(session))
            yield f"{exercise.id}/sessions/{session}.json", _readable(recording)


def _readable(value: object) -> str:
    return json.dumps(json.loads(to_text(value)), indent=1) + "\n"


@operation("instructor")
def erase_student(course: Course, *, student: str, confirm: Literal["erase"], reason: Remark = "") -> Erased:
    """For good. What the student spent stays spent, and no partner's score changes."""
    store, kept = course.store, []
    erasure.require_room(store)
    if store.students.some([student]) or not erasure.is_unfinished(store, student):
        store.students.get(student)
        for exercise in store.exercises.all():
            _refuse_while_it_counts(course, exercise, student)
        kept = [one for exercise in store.exercises.all() for one in _unpair(course, exercise, student)]
        erasure.begin(store, student)
    erasure.finish(store, student, reason)
    return Erased(student, kept)


def _ties(course: Course, exercise: Exercise, student: str) -> tuple[list[str], list[str], list[str]]:
    """The student's submissions, the rest of their team, and all for whom those submissions count."""
    store = course.store
    own = [one.id for one in store.submissions.of(exercise.id, [student])]
    team = [one for one in store.exercises.team(exercise.id, student) if one != student]
    holders = store.submissions.holders(exercise.id, store.students.ids(), own) if own else []
    mates = (mate for mates in store.exercises.teams(exercise.id, holders).values() for mate in mates)
    return own, team, [one for one in dict.fromkeys([*team, *mates]) if one != student]


def _refuse_while_it_counts(course: Course, exercise: Exercise, student: str) -> None:
    """Before its final run or its marks, an upload has no score that could be kept in its place."""
    own, _, partners = _ties(course, exercise, student)
    for partner, cell in gradebook.column(course.store, exercise, partners).items():
        if cell.counting in own and cell.score is None:
            lacks, mend = "final score", f"run `labhour grades final {exercise.id}` when their time is up"
            if cell.unmarked or not exercise.has_final:
                lacks, mend = "grade yet", "mark it"
            message = (
                f"Nothing was erased, since the upload that counts for {partner} in {exercise.id} is this "
                f"student's, and has no {lacks}. Have {partner} hand it in themselves, {mend}, "
                "or override their grade."
            )
            raise Refusal("upload_counts", message, 409)


def _unpair(course: Course, exercise: Exercise, student: str) -> list[KeptRecord]:
    store, (own, team, partners) = course.store, _ties(course, exercise, student)
    if not partners:
        return []
    before = gradebook.column(store, exercise, partners)
    if team:
        store.exercises.form_teams(exercise.id, [team], "A partner's data was erased.")
    store.submissions.drop_credits(exercise.id, partners, own)
    after = gradebook.column(store, exercise, partners)
    kept = [
        KeptRecord(exercise.id, one, score)
        for one in partners
        if (score := before[one].score) is not None and score != after[one].score
    ]
    store.marks.write(Override(exercise.id, one.student, one.score, _KEPT) for one in kept)
    return kept
