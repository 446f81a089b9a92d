"""The JSON routes that the `labhour` command uses. They are internal, and take a key, never a cookie."""

import base64
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, g, request

from labhour_console.auth import principal_of_key
from labhour_console.course import current_course
from labhour_console.operations import audience_of
from labhour_console.operations.calls import spend
from labhour_console.operations.people import personal, roster, roster_preview, staff
from labhour_console.operations.records import ledger as records
from labhour_console.operations.records import naming, terms, timeline, transcripts
from labhour_console.operations.room import board, doctor, rescue
from labhour_console.operations.work import (
    appeals,
    copies,
    exercises,
    files,
    finals,
    grades,
    leaderboard,
    marking,
    readiness,
    regrading,
    results,
    rubrics,
    sheets,
)
from labhour_console.operations.work import submissions as work
from labhour_console.uploads import received
from labhour_console.wire import reply
from labhour_core.course.people import Audience
from labhour_core.errors import Refusal
from labhour_core.inputs import jsonio
from labhour_core.labs.packets import read_zip
from labhour_core.limits import MIB, PACKET_BYTES, ROSTER_BYTES
from labhour_store.records import backup
from labhour_web.app import bearer_key, note, read_body, read_json

api = Blueprint("api", __name__, url_prefix="/api")
instructor = Blueprint("instructor", __name__, url_prefix="/instructor")
api.register_blueprint(instructor)

# Each is POST /api/instructor/<its name>, with its arguments as a JSON object.
OPERATIONS: list[Callable[..., Any]] = [
    *(roster.add_student, roster.list_students, roster.reissue, roster.reissue_unconnected, roster.revoke),
    *(exercises.list_exercises, exercises.open_exercise, exercises.set_exercise, exercises.close_exercise),
    *(exercises.extend, exercises.list_teams, exercises.pair, exercises.pair_the_rest),
    *(exercises.show_exercise, exercises.remove_exercise),
    *(staff.add_staff, staff.list_staff, staff.set_staff, staff.revoke_staff),
    *(board.board, board.watch, timeline.timeline),
    *(rescue.top_up, rescue.free, rescue.volunteer, rescue.pause, rescue.fixture_only, rescue.timezone),
    *(grades.grades, grades.student_submissions, grades.export_grades, grades.export_workbook),
    *(results.results, results.grant_attempt, results.allow_retry),
    *(spend.spend, spend.export_spend, spend.cap_course),
    *(marking.override, marking.comment, sheets.sheet, sheets.mark, sheets.teams_to_mark),
    *(rubrics.rubric_edits, rubrics.apply_rubric, readiness.readiness, appeals.appeals, appeals.answer),
    *(transcripts.list_transcripts, transcripts.purge_transcripts),
    *(
        regrading.regrade,
        regrading.regrade_report,
        regrading.plan_rerun,
        regrading.undo_regrade,
        copies.copies,
    ),
    *(finals.plan_final, finals.start_final, finals.final_run, finals.release),
    *(terms.export_course, terms.import_course, personal.erase_student),
    *(records.audit, records.purge, records.begin_rehearsal, records.end_rehearsal, doctor.doctor),
]

# Who may use each route under /api/instructor, where that is more than instructors.
_AUDIENCES: dict[str, Audience] = {
    "ledger": "staff",
    "uploads": "staff",
    "import_marks": "staff",
    **{one.__name__: audience_of(one) for one in OPERATIONS},
}


@api.before_request
def identify() -> None:
    g.principal = principal = principal_of_key(current_course(), bearer_key())
    note(student=principal.id if principal.is_student else None)


@instructor.before_request
def admit() -> None:
    course, name = current_course(), str(request.endpoint).rpartition(".")[2]
    course.principal.require(_AUDIENCES.get(name, "instructor"))
    # The doctor must be able to say what is wrong with the store.
    if name != "doctor":
        course.store.check()


@api.get("/status")
def status() -> Response:
    return reply(work.status(current_course(), request.host))


@api.get("/labs/<name>")
def lab_files(name: str) -> Response:
    files = work.visible_lab(current_course(), name).public_files()
    return reply({path: base64.b64encode(data).decode() for path, data in files.items()})


@api.post("/exercises/<exercise_id>/submissions")
def submit(exercise_id: str) -> Response:
    course = current_course()
    course.principal.require("student")
    exercise = work.visible_exercise(course, exercise_id)
    with received(course, PACKET_BYTES) as body:
        files = read_zip(course.catalog.get(exercise.lab), body.read())
        return reply(work.submit(course, exercise, files, as_a_try="try" in request.args), 202)


@instructor.post("/baselines")
def add_baseline() -> Response:
    course, exercise, name = current_course(), request.args.get("exercise", ""), request.args.get("name", "")
    lab = course.catalog.get(course.store.exercises.get(exercise).lab)
    with received(course, PACKET_BYTES) as body:
        files = read_zip(lab, body.read())
        return reply(leaderboard.add_baseline(course, files, exercise=exercise, name=name), 202)


@api.get("/exercises/<exercise_id>/leaderboard")
def show_leaderboard(exercise_id: str) -> Response:
    return reply(leaderboard.leaderboard(current_course(), exercise=exercise_id))


@api.post("/submissions/<submission_id>/choice")
def choose(submission_id: str) -> Response:
    return reply(finals.choose(current_course(), submission=submission_id))


@api.post("/exercises/<exercise_id>/appeal")
def appeal(exercise_id: str) -> Response:
    (course := current_course()).principal.require("student")
    given = read_json(MIB)
    text: Any = given.get("text") if isinstance(given, dict) else None
    return reply(appeals.appeal(course, exercise=exercise_id, text=text))


@api.get("/submissions/<submission_id>")
def submission(submission_id: str) -> Response:
    if "wait" in request.args:
        work.wait_for_verdict(current_course(), submission_id)
    return reply(work.submission(current_course(), submission_id))


@api.get("/submissions/<submission_id>/packet")
def packet(submission_id: str) -> Response:
    return Response(work.packet(current_course(), submission_id), mimetype="application/zip")


@api.get("/sessions")
def named_sessions() -> Response:
    return reply(naming.named_sessions(current_course(), request.args.get("named", "")))


@api.get("/sessions/<session_id>/events")
def session_events(session_id: str) -> Response:
    return reply(work.session_events(current_course(), session_id))


@api.get("/sessions/<session_id>/recording")
def session_recording(session_id: str) -> Response:
    return reply(transcripts.recording(current_course(), session_id))


@instructor.post("/roster")
def import_roster() -> Response:
    act = roster_preview.preview_roster if "preview" in request.args else roster.import_roster
    choices = jsonio.parse(request.args.get("choices", "{}"), "choices")
    return reply(act(current_course(), read_body(ROSTER_BYTES), choices))


@instructor.post("/marks")
def import_marks() -> Response:
    given: dict[str, Any] = {
        name: request.args[name]
        for name in ("exercise", "reason", "dry_run", "replace")
        if name in request.args
    }
    return reply(marking.import_marks(current_course(), read_body(ROSTER_BYTES), **given))


@instructor.get("/ledger")
def ledger() -> Response:
    return Response(
        records.ledger_lines(current_course(), request.args.get("student"), request.args.get("exercise")),
        mimetype="application/jsonl",
    )


@instructor.get("/student_data")
def student_data() -> Response:
    pieces = personal.export_student(current_course(), student=request.args.get("student", ""))
    return Response(pieces, mimetype="application/zip")


@instructor.get("/uploads")
def uploads() -> Response:
    chosen = {name: request.args.get(name, "") for name in ("exercise", "section")}
    return Response(files.all_uploads(current_course(), **chosen), mimetype="application/zip")


@instructor.get("/backup")
def download_backup() -> Response:
    return Response(backup.dump(current_course().store), mimetype="application/gzip")


@instructor.post("/restore")
def restore() -> Response:
    return reply(backup.restore(current_course().store, request.stream))


def _route(operation: Callable[..., Any]) -> Callable[[], Response]:
    def view() -> Response:
        arguments = read_json(2 * MIB)
        if not isinstance(arguments, dict) or "course" in arguments:
            raise Refusal("invalid_request", "The arguments must be a JSON object of the operation's own.")
        return reply(operation(current_course(), **arguments))

    return view


for _operation in OPERATIONS:
    instructor.add_url_rule(
        f"/{_operation.__name__}", _operation.__name__, _route(_operation), methods=["POST"]
    )
