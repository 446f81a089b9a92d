"""Marking a team's upload: its files, the items beside them, and the way to the next."""

import hmac
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from flask import flash, g, redirect, render_template, request, session, url_for
from werkzeug.wrappers import Response

from labhour_console.course import Course, current_course
from labhour_console.operations.work import files, sheets
from labhour_console.operations.work import submissions as work
from labhour_console.operations.work.rubrics import with_rubric
from labhour_console.operations.work.sheets import SheetItem, ToMark
from labhour_console.pages.files import pane
from labhour_console.pages.page import Page, fields
from labhour_core.errors import Refusal
from labhour_core.limits import MIB
from labhour_store.work.line_comments import Place


class Typed(NamedTuple):
    points: str
    comment: str
    flagged: str


@dataclass(frozen=True)
class Entry:
    """One item's part of the form."""

    name: str
    version: str
    was: Typed
    """What the page began with. Only what differs is saved, so two may mark different items at once."""
    now: Typed
    confirmed: bool = False
    refusal: Refusal | None = None

    @property
    def is_changed(self) -> bool:
        return self.confirmed or self.now != self.was


def _label(course: Course, exercise: str, student: str) -> str:
    """Stands for a student in addresses, and for their name while names are hidden."""
    secret = course.settings.key.get_secret_value().encode()
    return hmac.digest(secret, f"marking {exercise} {student}".encode(), "sha256").hex()[:10]


def _address(exercise: str, team: str | None = None, **more: Any) -> str:
    section = request.args.get("section") or None
    return url_for("marking_page", exercise=exercise, section=section, team=team, **more)


def _asked_for(course: Course, exercise: str) -> str:
    """The student whom the address stands for."""
    for student in course.student_ids():
        if _label(course, exercise, student) == request.args.get("team"):
            return student
    raise Refusal("unknown_student", "No student in your sections has this address.", 404)


def _teams(course: Course, exercise: str) -> dict[str, ToMark]:
    """By label. The roster's order would give hidden names away."""
    found = sheets.teams_to_mark(course, exercise=exercise, section=request.args.get("section", ""))
    teams = {_label(course, exercise, team.students[0]): team for team in found}
    return dict(sorted(teams.items())) if session.get("hides_names") else teams


def _next_unmarked(teams: dict[str, ToMark], student: str = "") -> str | None:
    """Round to the beginning, and never the student's own or one who handed nothing in."""
    labels = list(teams)
    here = next((place for place, team in enumerate(teams.values(), 1) if student in team.students), 0)
    others = (one for one in labels[here:] + labels[:here] if student not in teams[one].students)
    return next((one for one in others if teams[one].upload and teams[one].unmarked), None)


def marking_page(exercise: str) -> str | Response:
    course = current_course()
    found, rubric = with_rubric(course, exercise)
    if student := request.args.get("student", ""):
        sheets.sheet(course, exercise=exercise, student=student)
        return redirect(_address(exercise, _label(course, exercise, student)), 303)
    teams = _teams(course, exercise)
    if "team" not in request.args and (first := _next_unmarked(teams)) and "refusal" not in g:
        return redirect(_address(exercise, first), 303)
    student = _asked_for(course, exercise) if "team" in request.args else ""
    sheet = sheets.sheet(course, exercise=exercise, student=student) if student else None
    here, following = _address(exercise, request.args.get("team")), _next_unmarked(teams, student)
    upload, typed = sheet and sheet.upload, {one.name: one for one in g.get("unsaved", _sent())}
    due = [item for item in rubric.items if item.files]
    return render_template(
        "marking.html",
        exercise=found,
        teams=teams,
        names={} if session.get("hides_names") else {one.id: one.name for one in course.students()},
        sections=course.sections(),
        here=here,
        following=following and _address(exercise, following),
        sheet=sheet,
        entries=[(item, _entry(item, typed.pop(item.name, None))) for item in (sheet.items if sheet else ())],
        orphans=typed.values(),
        submission=upload and work.submission(course, upload),
        pane=upload and pane(upload, here, lambda path: any(item.rests_on(path) for item in due)),
        writing=_writing(),
    )


def _writing() -> Place | None:
    """The line whose comment is being written."""
    cell, line = request.args.get("cell", 0, int), request.args.get("line", 0, int)
    return Place(request.args.get("file", ""), cell, line) if line > 0 else None


def _entry(item: SheetItem, unsaved: Entry | None) -> Entry:
    """One who has been shown another's mark may replace it, and so gets its version."""
    mark = item.mark
    points = "" if mark is None or mark.points is None else f"{mark.points:.10g}"
    stored = Typed(points, mark.comment if mark else "", "on" if mark and mark.flagged else "")
    if unsaved is None:
        return Entry(item.name, item.version, stored, stored)
    if unsaved.refusal and unsaved.refusal.code == "mark_changed":
        return replace(unsaved, version=item.version, was=stored)
    return unsaved


def _sent() -> list[Entry]:
    """The entries that were changed, if the form was just sent."""
    form = g.get("typed", {})

    def typed(prefix: str, place: int) -> Typed:
        return Typed(
            *(form.get(f"{prefix}{name}-{place}", "").replace("\r\n", "\n").strip() for name in Typed._fields)
        )

    entries = (
        Entry(
            name, form.get(f"version-{at}", ""), typed("was-", at), typed("", at), f"confirmed-{at}" in form
        )
        for at, name in enumerate(form.getlist("item") if form else ())
    )
    return [one for one in entries if one.is_changed]


def save_marks(exercise: str) -> Response:
    course, sent = current_course(), _sent()
    student, unsaved = _asked_for(course, exercise), []
    for entry in sent:
        points, comment, flagged = entry.now
        try:
            sheets.mark(
                course,
                exercise=exercise,
                student=student,
                item=entry.name,
                points=points.replace(",", ".") or None,  # type: ignore[arg-type]
                comment=comment,
                flagged=bool(flagged),
                version=entry.version,
            )
        except Refusal as refusal:
            unsaved.append(replace(entry, refusal=refusal))
    g.unsaved = unsaved
    if unsaved and (first := unsaved[0].refusal):
        message = f"Not saved: {', '.join(one.name for one in unsaved)}. What you typed is still below."
        raise Refusal(first.code, message + " The rest was saved." * (len(sent) > len(unsaved)), first.status)
    flash(f"Saved: {', '.join(one.name for one in sent)}." if sent else "No mark was changed.")
    if "onward" in request.form:
        return redirect(_address(exercise, _next_unmarked(_teams(course, exercise), student)), 303)
    return redirect(_address(exercise, request.args["team"], file=request.args.get("file")), 303)


def comment_on_line(exercise: str) -> Response:
    typed = fields("submission", "cell", "line", "text", "replacing")
    typed["text"] = "" if "remove" in request.form else typed["text"].replace("\r\n", "\n")
    typed["replacing"] = typed["replacing"].replace("\r\n", "\n")
    path, cell = request.args.get("file", ""), typed["cell"]
    files.comment_on_line(current_course(), path=path, **typed)
    address = _address(exercise, request.args.get("team"), file=path, source="" if cell == "0" else None)
    return redirect(f"{address}#line-{cell}-{typed['line']}", 303)


def switch_names(exercise: str) -> Response:
    """For this browser."""
    session["hides_names"] = "hide" in request.form
    return redirect(_address(exercise, request.args.get("team")), 303)


PAGES = [
    Page(
        "/exercises/<exercise>/marking",
        "staff",
        marking_page,
        (save_marks, comment_on_line, switch_names),
        MIB,
    )
]
