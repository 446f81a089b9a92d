"""One submission's verdict and packet, for its student, their partner and their staff."""

from contextlib import suppress
from typing import NamedTuple

from flask import render_template
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.work import submissions as work
from labhour_console.pages.page import Page, download
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.text import decode

_LINES = 1000
_CHARS = 100_000


class Shown(NamedTuple):
    path: str
    text: str | None
    """None for a file that is not text."""
    shortened: bool
    is_diff: bool


def submission_page(submission: str) -> str:
    course = current_course()
    found = work.submission(course, submission)
    files = []
    with suppress(Refusal):  # the lab is gone or broken, and the zip can still be saved
        files = [_shown(*file) for file in work.packet_files(course, submission).items()]
    # The student's own work comes before the controls, whose paths are longer.
    files.sort(key=lambda file: (file.path.count("/"), not file.is_diff))
    author = course.store.students.get(found.student)
    has_packet = bool(work.readable(course, submission).packet_sha256)
    return render_template(
        "submission.html", submission=found, files=files, author=author, has_packet=has_packet
    )


def submission_live(submission: str) -> str:
    return render_template("parts/verdict.html", submission=work.submission(current_course(), submission))


def packet_zip(submission: str) -> Response:
    return download(work.packet(current_course(), submission), f"{submission}.zip", "application/zip")


def _shown(path: str, data: bytes) -> Shown:
    try:
        whole = decode(data, path)
    except Unchecked:
        return Shown(path, None, False, False)
    text = "\n".join(whole[:_CHARS].split("\n")[:_LINES])
    return Shown(path, text, len(text) < len(whole), path.endswith((".patch", ".diff")))


PAGES = [
    Page("/submissions/<submission>", "signed in", submission_page),
    Page("/submissions/<submission>/live", "signed in", submission_live),
    Page("/submissions/<submission>/packet", "signed in", packet_zip),
]
