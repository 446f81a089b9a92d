"""One submission's verdict and packet, for its student, their partner and their staff."""

from contextlib import suppress
from typing import NamedTuple

from flask import render_template
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.work import finals
from labhour_console.operations.work import submissions as work
from labhour_console.pages.page import Page, download
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.text import decode
from labhour_core.limits import FILE_BYTES

_DIFFS = (".patch", ".diff")
_LINES = 1000
_CHARS = 100_000
_PAGE_FILES, _PAGE_CHARS = 200, 2_000_000


class Shown(NamedTuple):
    path: str
    text: str | None
    """None for a file that is not text."""
    shortened: bool
    is_diff: bool


def submission_page(submission: str) -> str:
    course = current_course()
    found = work.submission(course, submission)
    packet, files, room = {}, [], _PAGE_CHARS
    with suppress(Refusal):  # a file of it is lost
        packet = work.packet_files(course, submission)
    # The student's own work comes before the controls and the data, whose paths are longer.
    paths = sorted(packet, key=lambda path: (path.count("/"), not path.endswith(_DIFFS)))
    for path in paths[:_PAGE_FILES]:
        if room > 0:
            files.append(_shown(path, packet[path]))
            room -= min(len(packet[path]), _CHARS)
    author = course.store.students.get(found.student)
    has_packet = bool(work.readable(course, submission).packet_sha256)
    may_choose = course.principal.is_student and finals.may_choose(course, submission)
    return render_template(
        "submission.html",
        submission=found,
        files=files,
        others=paths[len(files) :],
        may_choose=may_choose,
        author=author,
        has_packet=has_packet,
    )


def submission_live(submission: str) -> str:
    return render_template("parts/verdict.html", submission=work.submission(current_course(), submission))


def choose(submission: str) -> str:
    lost = finals.choose(current_course(), submission=submission).penalty
    return "This upload counts." + f" It is late, and loses {lost * 100:g}% of its score." * bool(lost)


def packet_zip(submission: str) -> Response:
    return download(work.packet(current_course(), submission), f"{submission}.zip", "application/zip")


def _shown(path: str, data: bytes) -> Shown:
    if len(data) > FILE_BYTES:
        return Shown(path, "", True, False)
    try:
        whole = decode(data, path)
    except Unchecked:
        return Shown(path, None, False, False)
    text = "\n".join(whole[:_CHARS].split("\n")[:_LINES])
    return Shown(path, text, len(text) < len(whole), path.endswith(_DIFFS))


PAGES = [
    Page("/submissions/<submission>", "signed in", submission_page, (choose,)),
    Page("/submissions/<submission>/live", "signed in", submission_live),
    Page("/submissions/<submission>/packet", "signed in", packet_zip),
]
