"""The JSON routes that the `labhour` command uses. They are internal, and take a key, never a cookie."""

import base64
import json
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, g, request

from labhour_console.auth import require_instructor, require_student, viewer_of_key
from labhour_console.classroom import classroom
from labhour_console.operations import (
    Json,
    board,
    doctor,
    exercises,
    grades,
    records,
    rescue,
    roster,
    timeline,
    work,
)
from labhour_core.errors import Refusal
from labhour_core.limits import MIB, PACKET_BYTES, ROSTER_BYTES
from labhour_core.packets import read_zip
from labhour_store import backup
from labhour_web.app import bearer_key, note, read_body, read_json

api = Blueprint("api", __name__, url_prefix="/api")
instructor = Blueprint("instructor", __name__, url_prefix="/instructor")
api.register_blueprint(instructor)

# Each is POST /api/instructor/<its name>, with its arguments as a JSON object.
OPERATIONS: list[Callable[..., Any]] = [
    *(roster.add_student, roster.list_students, roster.reissue, roster.reissue_unconnected, roster.revoke),
    *(exercises.list_exercises, exercises.open_exercise, exercises.set_exercise, exercises.close_exercise),
    *(exercises.extend, exercises.list_teams, exercises.pair, exercises.pair_the_rest),
    exercises.show_exercise,
    *(board.board, board.watch, timeline.timeline),
    *(rescue.top_up, rescue.free, rescue.volunteer, rescue.pause, rescue.fixture_only, rescue.timezone),
    *(grades.grades, grades.student_submissions, grades.export_grades, grades.override),
    *(grades.regrade, grades.regrade_report),
    *(records.audit, records.purge, records.begin_rehearsal, records.end_rehearsal, doctor.doctor),
]


@api.before_request
def identify() -> None:
    g.viewer = viewer_of_key(classroom(), bearer_key())
    note(student=g.viewer.student)


@instructor.before_request
def instructors_only() -> None:
    require_instructor(g.viewer)
    # The doctor must be able to say what is wrong with the store.
    if request.endpoint != "api.instructor.doctor":
        classroom().store.check()


@api.get("/status")
def status() -> Json:
    return work.status(classroom(), g.viewer, request.host)


@api.get("/labs/<name>")
def lab_files(name: str) -> Json:
    files = work.visible_lab(classroom(), g.viewer, name).public_files()
    return {path: base64.b64encode(data).decode() for path, data in files.items()}


@api.post("/exercises/<exercise_id>/submissions")
def submit(exercise_id: str) -> tuple[Json, int]:
    room, student = classroom(), require_student(g.viewer).student
    exercise = work.visible_exercise(room, g.viewer, exercise_id)
    files = read_zip(room.catalog.get(exercise.lab), read_body(PACKET_BYTES))
    return work.submit(room, student, exercise, files), 202


@api.get("/submissions/<submission_id>")
def submission(submission_id: str) -> Json:
    if "wait" in request.args:
        work.wait_for_verdict(classroom(), g.viewer, submission_id)
    return work.submission(classroom(), g.viewer, submission_id)


@api.get("/submissions/<submission_id>/packet")
def packet(submission_id: str) -> Response:
    return Response(work.packet(classroom(), g.viewer, submission_id), mimetype="application/zip")


@api.get("/sessions/<session_id>/events")
def session_events(session_id: str) -> list[Json]:
    return [event.to_json() for event in work.session_events(classroom(), g.viewer, session_id)]


@instructor.post("/roster")
def import_roster() -> list[Json]:
    return roster.import_roster(classroom(), read_body(ROSTER_BYTES))


@instructor.get("/ledger")
def ledger() -> Response:
    return Response(
        records.ledger_lines(classroom(), request.args.get("student"), request.args.get("exercise")),
        mimetype="application/jsonl",
    )


@instructor.get("/backup")
def download_backup() -> Response:
    store = classroom().store
    return Response(backup.dump(store.db, store.ledger), mimetype="application/gzip")


@instructor.post("/restore")
def restore() -> Json:
    return backup.restore(classroom().store.db, request.stream)


def _route(operation: Callable[..., Any]) -> Callable[[], Response]:
    def view() -> Response:
        arguments = read_json(MIB)
        if not isinstance(arguments, dict) or "room" in arguments:
            raise Refusal("invalid_request", "The arguments must be a JSON object of the operation's own.")
        return Response(json.dumps(operation(classroom(), **arguments)), mimetype="application/json")

    return view


for _operation in OPERATIONS:
    instructor.add_url_rule(
        f"/{_operation.__name__}", _operation.__name__, _route(_operation), methods=["POST"]
    )
