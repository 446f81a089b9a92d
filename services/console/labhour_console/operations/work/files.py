"""The files of uploads: listed, read one at a time, commented on, and downloaded for a whole exercise."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from labhour_console import times
from labhour_console.course import Course
from labhour_console.exports import sheet
from labhour_console.gradebook import Cell, column
from labhour_console.operations import operation
from labhour_console.operations.work.rubrics import with_rubric
from labhour_console.operations.work.sheets import Text
from labhour_console.operations.work.submissions import readable
from labhour_console.zipping import Entries, safe_name, safe_paths, zipped
from labhour_core.course.rehearsal import beside
from labhour_core.errors import Refusal
from labhour_core.inputs.text import printable
from labhour_core.limits import LOOSE_FILES
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise
from labhour_store.work.line_comments import LineComment, Place
from labhour_store.work.submissions import Submission


@dataclass(frozen=True)
class Contents:
    own: list[str]
    """The paths of the files that the student added or changed."""
    starter: list[str]
    comments: list[LineComment]
    """In the order of their places."""
    commented_elsewhere: list[str]
    """The team's other uploads that have comments."""


@operation("signed in")
def contents(course: Course, *, submission: str) -> Contents:
    store, found = course.store, readable(course, submission)
    digests = store.submissions.digests(found) if found.packet_sha256 else {}
    given = _starter_digests(course, store.exercises.get(found.exercise))
    starter = {path for path, digest in digests.items() if (path, digest) in given}
    comments = store.line_comments.of(found.exercise, store.exercises.team(found.exercise, found.student))
    others = dict.fromkeys(one.upload for one in comments if one.upload != found.upload)
    return Contents(
        [path for path in digests if path not in starter],
        sorted(starter),
        sorted((one for one in comments if one.upload == found.upload), key=lambda one: one.place),
        [
            one.id
            for one in store.submissions.some(list(others))
            if course.may_read_work(one.exercise, one.student)
        ],
    )


def _starter_digests(course: Course, exercise: Exercise) -> set[tuple[str, str]]:
    """Git on Windows changes every line's ending, and that is no work of the student's."""
    files = {}
    with suppress(Refusal):  # the lab is gone
        lab = course.catalog.get(exercise.lab)
        files = lab.starter_files() | lab.exercise_files(exercise.id, exercise.policy)
    return {
        (path, hashlib.sha256(form).hexdigest())
        for path, data in files.items()
        for form in (data, data.replace(b"\n", b"\r\n"))
    }


@operation("signed in")
def read(course: Course, *, submission: str, path: str) -> bytes:
    found = readable(course, submission)
    if not found.packet_sha256 or (data := course.store.submissions.file(found, path)) is None:
        raise Refusal("unknown_file", "This submission has no such file.", 404)
    return data


@operation("staff")
def comment_on_line(
    course: Course,
    *,
    submission: str,
    path: str,
    line: Annotated[int, Field(ge=1)],
    cell: Annotated[int, Field(ge=0)] = 0,
    text: Text,
    replacing: Text = "",
) -> None:
    """A line has one comment, which no `text` removes. `replacing` is the one that its writer saw there."""
    store, found, place = course.store, readable(course, submission), Place(path, cell, line)
    read(course, submission=submission, path=path)

    def comment() -> LineComment:
        with_rubric(course, readable(course, submission).exercise)
        for now in store.line_comments.of(found.exercise, [found.student]):
            is_seen = printable(now.text) in (printable(replacing), printable(text))  # as a page writes it
            if (now.upload, now.place) == (found.upload, place) and not is_seen:
                message = f"Nothing was saved: {now.marker} has written on this line since you opened it."
                raise Refusal("comment_changed", f"{message} Save again to replace that with yours.", 409)
        return LineComment(found.upload, path, cell, line, text, course.principal.id)

    store.line_comments.decide(found.exercise, found.student, comment)


@operation("staff")
def all_uploads(course: Course, *, exercise: str, section: str = "") -> Iterator[bytes]:
    """A zip, in pieces, with a folder for each team and an index."""
    found = course.store.exercises.get(exercise)
    students = course.narrowed(section).students()
    kept = set(beside(found, [one.id for one in students]))
    return zipped(_entries(course, found, [one for one in students if one.id in kept]))


def _entries(course: Course, exercise: Exercise, students: Sequence[Student]) -> Entries:
    store, zone = course.store, course.zone()
    cells = column(store, exercise, [one.id for one in students])
    index: list[sheet.Record] = [["id", "name", "sections", "folder", "submission", "submitted_at", "note"]]
    teams: dict[str, tuple[Submission, list[Student]]] = {}
    for student in students:
        if upload := _upload(course, exercise, student.id, cells[student.id]):
            teams.setdefault(upload.id, (upload, []))[1].append(student)
        else:
            index.append([student.id, student.name, ", ".join(student.sections), "", "", "", "no files"])
    for upload, team in teams.values():
        folder = safe_name("+".join(one.id for one in team)[:60].lstrip(".-") + f"_{upload.id}")
        counts = upload.id == _counting(exercise, cells[team[0].id])
        try:
            yield from _folder(folder, store.submissions.files(upload))
            note = "" if counts else "the latest; the grade does not rest on it"
        except Refusal as lost:
            note = lost.message
        at = times.shown(upload.submitted_at, zone)
        index += [[one.id, one.name, ", ".join(one.sections), folder, upload.id, at, note] for one in team]
    yield "index.csv", sheet.write(index).encode("utf-8-sig")


def _counting(exercise: Exercise, cell: Cell) -> str | None:
    return cell.counting if exercise.counts_one_upload else cell.submission


def _upload(course: Course, exercise: Exercise, student: str, cell: Cell) -> Submission | None:
    """The one that the grade rests on, or else the latest."""
    store, counting = course.store, _counting(exercise, cell)
    if counting and (found := store.submissions.get(counting)).packet_sha256:
        return found
    handed = store.submissions.credited(exercise.id, store.exercises.team(exercise.id, student))
    return next((one for one in handed[::-1] if one.packet_sha256 and one.purpose in ("grade", "kept")), None)


def _folder(folder: str, files: dict[str, bytes]) -> Entries:
    """A zip's list of entries stays in memory to its end, so a large upload goes in as a zip of its own."""
    entries = ((safe, files[path]) for path, safe in safe_paths(files).items())
    if len(files) > LOOSE_FILES:
        yield f"{folder}/files.zip", b"".join(zipped(entries))
    else:
        yield from ((f"{folder}/{path}", data) for path, data in entries)
