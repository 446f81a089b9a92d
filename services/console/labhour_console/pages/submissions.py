"""One submission's verdict and packet, for its student, their partner and their staff."""

from flask import render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.work import finals
from labhour_console.operations.work import submissions as work
from labhour_console.pages.files import pane
from labhour_console.pages.page import Page, download


def submission_page(submission: str) -> str:
    course = current_course()
    found = work.submission(course, submission)
    author = course.store.students.get(found.student)
    has_packet = bool(work.readable(course, submission).packet_sha256)
    may_choose = course.principal.is_student and finals.may_choose(course, submission)
    return render_template(
        "submission.html",
        submission=found,
        pane=has_packet and pane(submission, request.path),
        may_choose=may_choose,
        author=author,
        has_items=bool(course.store.exercises.get(found.exercise).rubric),
    )


def submission_live(submission: str) -> str:
    return render_template("parts/verdict.html", submission=work.submission(current_course(), submission))


def choose(submission: str) -> str:
    lost = finals.choose(current_course(), submission=submission).penalty
    return "This upload counts." + f" It is late, and loses {lost * 100:g}% of its score." * bool(lost)


def packet_zip(submission: str) -> Response:
    return download(work.packet(current_course(), submission), f"{submission}.zip", "application/zip")


PAGES = [
    Page("/submissions/<submission>", "signed in", submission_page, (choose,)),
    Page("/submissions/<submission>/live", "signed in", submission_live),
    Page("/submissions/<submission>/packet", "signed in", packet_zip),
]
