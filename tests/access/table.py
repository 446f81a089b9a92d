"""Every route of every service, and the status that it gives each kind of caller."""

from typing import NamedTuple

SIGN_IN = "sent to sign in"


class Answers(NamedTuple):
    no_key: int | str
    session_key: int | str
    student: int | str
    """Whose session and submission the paths name."""
    other_student: int | str
    revoked_key: int | str
    instructor: int | str


def anyone(status=200):
    return Answers(*[status] * 6)


# A POST that would change the class is sent empty, so 400 is the answer to a caller who was let in.
def instructor(status=200, stranger=401):
    return Answers(stranger, stranger, 403, 403, stranger, status)


def students(status=200, stranger=401):
    return Answers(stranger, stranger, status, status, stranger, 403)


def signed_in(stranger=401):
    return Answers(stranger, stranger, 200, 200, stranger, 200)


def owner(stranger=401):
    """To another student, it does not exist."""
    return Answers(stranger, stranger, 200, 404, stranger, 200)


# A student's own key is told `envelope_missing`. The proxy does not know the instructor's.
SESSION = Answers(401, 200, 400, 400, 401, 401)

OPERATIONS = """
    add_student list_students reissue reissue_unconnected revoke
    list_exercises show_exercise open_exercise set_exercise close_exercise
    extend list_teams pair pair_the_rest
    board watch timeline top_up free volunteer pause fixture_only timezone
    grades student_submissions export_grades override regrade regrade_report
    audit purge begin_rehearsal end_rehearsal doctor
"""

TABLE = {
    "proxy GET /healthz": anyone(),
    "proxy POST /v1/sessions": Answers(401, 401, 201, 201, 401, 401),
    "proxy GET /v1/session": SESSION,
    "proxy DELETE /v1/session": SESSION,
    "proxy GET /v1/models": SESSION,
    "proxy POST /v1/chat/completions": SESSION,
    "proxy POST /v1/responses": SESSION,
    "proxy POST /v1/messages": SESSION,
    "proxy POST /v1/messages/count_tokens": SESSION,
    "proxy GET /internal/upstream": anyone(401),
    # The tools hold nothing of anyone's and take no key. A session's id in the path gets a call recorded.
    "tools GET /healthz": anyone(),
    "tools POST /": anyone(),
    "tools POST /<path:path>": anyone(),
    "console GET /healthz": anyone(),
    "console GET /api/status": signed_in(),
    "console GET /api/labs/<name>": signed_in(),
    "console POST /api/exercises/<exercise_id>/submissions": students(400),
    "console GET /api/submissions/<submission_id>": owner(),
    "console GET /api/submissions/<submission_id>/packet": owner(),
    "console GET /api/sessions/<session_id>/events": owner(),
    "console POST /api/instructor/roster": instructor(400),
    "console GET /api/instructor/ledger": instructor(),
    "console GET /api/instructor/backup": instructor(),
    "console POST /api/instructor/restore": instructor(409),
    **{f"console POST /api/instructor/{name}": instructor(400) for name in OPERATIONS.split()},
    "console GET /static/<path:filename>": anyone(),
    "console GET /": Answers(SIGN_IN, SIGN_IN, 303, 303, SIGN_IN, 303),
    "console GET /sign-in": anyone(),
    "console POST /sign-in": anyone(400),
    "console GET /exercises": instructor(200, SIGN_IN),
    "console POST /exercises": instructor(400, SIGN_IN),
    "console GET /exercises/<exercise>": instructor(200, SIGN_IN),
    "console POST /exercises/<exercise>": instructor(400, SIGN_IN),
    "console GET /roster": instructor(200, SIGN_IN),
    "console POST /roster": instructor(400, SIGN_IN),
    "console GET /room": instructor(200, SIGN_IN),
    "console POST /room": instructor(400, SIGN_IN),
    "console GET /room/live": instructor(200, SIGN_IN),
    "console GET /board": instructor(200, SIGN_IN),
    "console GET /board/live": instructor(200, SIGN_IN),
    "console GET /student": instructor(200, SIGN_IN),
    "console POST /student": instructor(400, SIGN_IN),
    "console GET /gradebook": instructor(200, SIGN_IN),
    "console POST /gradebook": instructor(400, SIGN_IN),
    "console GET /gradebook/export": instructor(200, SIGN_IN),
    "console GET /doctor": instructor(200, SIGN_IN),
    "console GET /work": students(200, SIGN_IN),
    "console GET /work/<exercise>": students(200, SIGN_IN),
    "console POST /work/<exercise>": students(400, SIGN_IN),
    "console GET /work/<exercise>/live": students(200, SIGN_IN),
    "console GET /work/<exercise>/starter": students(200, SIGN_IN),
    "console GET /submissions/<submission>": owner(SIGN_IN),
    "console GET /submissions/<submission>/live": owner(SIGN_IN),
    "console GET /submissions/<submission>/packet": owner(SIGN_IN),
}
