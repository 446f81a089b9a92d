"""A student's own pages: the handout, the envelope form, what is left, and the upload box."""

import json
from typing import Any

from flask import flash, g, jsonify, make_response, render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.records.runs import recent_runs
from labhour_console.operations.work import labs, results
from labhour_console.operations.work import submissions as work
from labhour_console.pages.page import Page, download, go_to, upload
from labhour_console.pages.shells import shell_lines
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs import jsonio
from labhour_core.inputs.text import clip, decode
from labhour_core.labs.agent_env import agent_variables
from labhour_core.labs.catalog import Lab
from labhour_core.labs.choosing import Listing, choose, too_large
from labhour_core.labs.packets import Files, Picked, pack, pick_uploaded
from labhour_core.limits import ENVELOPE_BYTES, KIB, PACKET_BYTES
from labhour_store.work.exercises import Exercise

_MOST_NAMES = 200_000
_NOTICE_CHARS = 600  # It travels in a cookie.


def work_page() -> str:
    course = current_course()
    titles = {one.id: labs.lesson(course, one).title for one in work.visible_exercises(course)}
    return render_template("work.html", titles=titles, **vars(work.status(course, request.host)))


def lab_page(exercise: str) -> str:
    found, lab = _exercise(exercise)
    handout = lab.public_files().get("handout.md")
    starter = lab.spec.envelope
    return render_template(
        "lab.html",
        lab=lab,
        handout=handout and decode(handout, "handout.md"),
        envelope=json.dumps(starter.under(found.id, found.policy), indent=2) if starter.write else "",
        **_standing(found),
    )


def lab_live(exercise: str) -> str:
    found = work.visible_exercise(current_course(), exercise)
    return render_template("parts/lab_live.html", **_standing(found))


def starter_zip(exercise: str) -> Response:
    found, lab = _exercise(exercise)
    files = lab.starter_files() | lab.exercise_files(found.id, found.policy)
    return download(pack(files), f"{lab.name}.zip", "application/zip")


def envelope(exercise: str) -> Response:
    """The form has two buttons: one only checks, and the other opens a session."""
    course, (found, _), given = current_course(), _exercise(exercise), _typed_envelope()
    if "open" not in request.form:
        g.checked = work.check_envelope(found, given).to_json()
        return make_response(lab_page(exercise))
    opened = work.open_session(course, given, request.host)
    variables = agent_variables(opened.base_url, opened.api_key, opened.tools_url)
    lines = shell_lines(variables | {"LABHOUR_SESSION": opened.session_id})
    return make_response(
        render_template("session.html", envelope=given, lines=lines, session_id=opened.session_id)
    )


def submit(exercise: str) -> Response:
    found, lab = _exercise(exercise)
    files, choice = _packet(lab, upload("files") | upload("folder"))
    sent = work.submit(current_course(), found, files)
    if choice.left_out:
        flash(clip(" ".join(f"Left out, {line}." for line in choice.not_taken()), _NOTICE_CHARS))
    return go_to("submission_page", submission=sent.id)


def preview(exercise: str) -> Response:
    """Which of a folder's files the browser is to send. It has sent their names, and each .gitignore."""
    lab, ignores = _exercise(exercise)[1], upload("ignores")
    names = b"".join(upload("names").values()).decode(errors="replace").split("\0", _MOST_NAMES)
    try:
        if names[_MOST_NAMES:]:
            raise too_large(f"The folder has over {_MOST_NAMES:,} files.")
        listing = Listing(lab.spec, names, lambda name: ignores.get(name, b""))
        choice = choose(lab.spec, listing)
        told = [f"Sends {choice.taken()}", *(f"Left out, {line}" for line in choice.not_taken())]
        return jsonify(names=list(map(listing.given_name, choice.paths)), told=told)
    except (Refusal, Unchecked) as cause:
        return jsonify(names=[], told=[cause.message])


def _exercise(exercise_id: str) -> tuple[Exercise, Lab]:
    found = work.visible_exercise(current_course(), exercise_id)
    return found, current_course().catalog.get(found.lab)


def _standing(exercise: Exercise) -> dict[str, object]:
    """What parts/lab_live.html shows."""
    course = current_course()
    return {
        "exercise": work.standing(course, exercise, course.principal.id),
        "submissions": work.submissions(course, course.principal.id, exercise),
        "latest": [one.to_json() for one in results.latest_episodes(course, exercise, course.principal.id)],
        "runs": recent_runs(course, exercise),
        "is_world": results.is_world(course, exercise),
        "days_late": course.store.windows.get(exercise, course.principal.id).days_late(course.store.db.now()),
        **course.store.room.switches()._asdict(),
    }


def _typed_envelope() -> Any:
    text = request.form.get("envelope", "")
    if len(text.encode()) > ENVELOPE_BYTES:
        raise Refusal("request_too_large", f"An envelope is at most {ENVELOPE_BYTES // KIB} KiB.", 413)
    return jsonio.parse(text, "The envelope")


def _packet(lab: Lab, chosen: Files) -> Picked:
    """A slip of the mouse is refused here, so that it does not become a fail."""
    picked = pick_uploaded(lab, chosen)
    if not picked.files and not lab.spec.agent:  # An agent is refused for the file that it lacks.
        wanted = ", ".join(lab.spec.packet.files)
        message = f"Nothing was submitted, since none of the packet's files was chosen. They are: {wanted}."
        raise Refusal("invalid_packet", message)
    return picked


PAGES = [
    Page("/work", "student", work_page),
    Page("/work/<exercise>", "student", lab_page, (envelope, preview, submit), PACKET_BYTES),
    Page("/work/<exercise>/live", "student", lab_live),
    Page("/work/<exercise>/starter", "student", starter_zip),
]
