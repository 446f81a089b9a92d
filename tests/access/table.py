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
    """The holder of LABHOUR_KEY."""
    staff_instructor: int | str
    ta: int | str
    section_ta: int | str
    """For the section of `student`."""
    other_ta: int | str
    """For another section only."""
    revoked_staff: int | str


def answers(
    no_key, session_key, student, other_student, revoked_key, staff, ta=None, section_ta=None, other_ta=None
):
    """A role that is left out gets the answer of the one before it."""
    ta = ta or staff
    section_ta = section_ta or ta
    tas = ta, section_ta, other_ta or section_ta
    return Answers(no_key, session_key, student, other_student, revoked_key, staff, staff, *tas, revoked_key)


def anyone(status=200):
    return answers(*[status] * 6)


# A POST that would change the class is sent empty, so 400 is the answer to a caller who was let in.
def instructor(status=200, stranger=401):
    return answers(stranger, stranger, 403, 403, stranger, status, ta=403)


def staff(status=200, stranger=401, **tas):
    return answers(stranger, stranger, 403, 403, stranger, status, **tas)


def students(status=200, stranger=401):
    return answers(stranger, stranger, status, status, stranger, 403)


def student_key(status, other_student=None):
    """On a service that does not know the staff's keys."""
    return answers(401, 401, status, other_student or status, 401, 401)


def signed_in(stranger=401):
    return answers(stranger, stranger, 200, 200, stranger, 200)


def owner(stranger=401):
    """To another student, and to the TA of another section, it does not exist."""
    return answers(stranger, stranger, 200, 404, stranger, 200, other_ta=404)


# A student's own key is told `envelope_missing`. The proxy does not know the staff's.
SESSION = answers(401, 200, 400, 400, 401, 401)

OPERATIONS = """
    add_student reissue reissue_unconnected revoke
    add_staff list_staff set_staff revoke_staff
    open_exercise set_exercise close_exercise remove_exercise pair pair_the_rest timezone
    regrade regrade_report plan_rerun undo_regrade plan_final start_final release apply_rubric
    export_course import_course erase_student
    cap_course audit purge purge_transcripts begin_rehearsal end_rehearsal
"""
STAFF_OPERATIONS = """
    copies list_transcripts list_students list_exercises show_exercise extend list_teams
    results grant_attempt allow_retry final_run
    board watch timeline top_up free volunteer doctor
    grades student_submissions export_grades export_workbook override comment
    sheet mark teams_to_mark rubric_edits readiness appeals answer
"""
WHOLE_ROOM_OPERATIONS = "pause fixture_only spend export_spend"

TABLE = {
    "proxy GET /healthz": anyone(),
    "proxy POST /v1/sessions": answers(401, 401, 201, 201, 401, 401),
    "proxy GET /v1/session": SESSION,
    "proxy DELETE /v1/session": SESSION,
    "proxy GET /v1/models": SESSION,
    "proxy POST /v1/chat/completions": SESSION,
    "proxy POST /v1/responses": SESSION,
    "proxy POST /v1/embeddings": SESSION,
    "proxy POST /v1/messages": SESSION,
    "proxy POST /v1/messages/count_tokens": SESSION,
    "proxy GET /internal/upstream": anyone(401),
    # The tools hold nothing of anyone's and take no key. A session's id in the path gets a call recorded.
    "tools GET /healthz": anyone(),
    "tools GET /": anyone(),
    "tools GET /<path:path>": anyone(405),
    "tools POST /": anyone(),
    "tools POST /<path:path>": anyone(),
    # These take a student's key, and name a world's exercise, and the owner's attempt and episode in it.
    "tools GET /v1/exercises/<exercise_id>/tasks": student_key(200),
    "tools POST /v1/exercises/<exercise_id>/episodes": student_key(200),
    "tools POST /v1/exercises/<exercise_id>/total": student_key(400),
    "tools POST /v1/exercises/<exercise_id>/attempts": student_key(200),
    "tools POST /v1/attempts/<attempt_id>/episodes": student_key(200, other_student=404),
    "tools POST /v1/attempts/<attempt_id>/end": student_key(200, other_student=404),
    "tools POST /v1/episodes/<session_id>/end": student_key(200, other_student=404),
    "tools POST /v1/episodes/<session_id>/script": anyone(401),
    "console GET /healthz": anyone(),
    "console GET /api/status": signed_in(),
    "console GET /api/labs/<name>": signed_in(),
    "console POST /api/exercises/<exercise_id>/submissions": students(400),
    "console POST /api/exercises/<exercise_id>/appeal": students(400),
    "console GET /api/submissions/<submission_id>": owner(),
    "console GET /api/submissions/<submission_id>/packet": owner(),
    # The exercise that these name has no final run and no leaderboard. tests/agents has one that does.
    "console POST /api/submissions/<submission_id>/choice": answers(401, 401, 400, 404, 401, 403),
    "console GET /api/exercises/<exercise_id>/leaderboard": answers(401, 401, 404, 404, 401, 404),
    "console GET /leaderboard/<exercise>": answers(SIGN_IN, SIGN_IN, 404, 404, SIGN_IN, 404),
    "console POST /api/instructor/baselines": instructor(404),
    "console GET /api/sessions": signed_in(),
    "console GET /api/sessions/<session_id>/events": owner(),
    "console GET /api/sessions/<session_id>/recording": owner(),
    "console POST /api/instructor/roster": instructor(400),
    "console GET /api/instructor/ledger": staff(section_ta=403),
    "console POST /api/instructor/marks": staff(400),
    "console GET /api/instructor/student_data": instructor(404),
    "console GET /api/instructor/uploads": staff(),
    "console GET /api/instructor/backup": instructor(),
    "console POST /api/instructor/restore": instructor(409),
    **{f"console POST /api/instructor/{name}": instructor(400) for name in OPERATIONS.split()},
    **{f"console POST /api/instructor/{name}": staff(400) for name in STAFF_OPERATIONS.split()},
    **{
        f"console POST /api/instructor/{name}": staff(400, section_ta=403)
        for name in WHOLE_ROOM_OPERATIONS.split()
    },
    "console GET /static/<path:filename>": anyone(),
    "console GET /": answers(SIGN_IN, SIGN_IN, 303, 303, SIGN_IN, 303),
    "console GET /sign-in": anyone(),
    "console POST /sign-in": anyone(400),
    "console GET /exercises": staff(200, SIGN_IN),
    "console POST /exercises": staff(400, SIGN_IN),
    "console GET /exercises/<exercise>": staff(200, SIGN_IN),
    "console GET /exercises/<exercise>/settings": staff(200, SIGN_IN),
    "console POST /exercises/<exercise>/settings": staff(400, SIGN_IN),
    "console GET /exercises/<exercise>/runs": staff(200, SIGN_IN),
    "console GET /exercises/<exercise>/checks": staff(200, SIGN_IN),
    "console POST /exercises/<exercise>/checks": staff(400, SIGN_IN),
    "console GET /exercises/<exercise>/checks/live": staff(200, SIGN_IN),
    "console GET /exercises/<exercise>/copies": staff(200, SIGN_IN),
    "console GET /exercises/<exercise>/final": staff(200, SIGN_IN),
    "console POST /exercises/<exercise>/final": staff(400, SIGN_IN),
    "console GET /exercises/<exercise>/final/live": staff(200, SIGN_IN),
    "console GET /exercises/<exercise>/uploads": staff(200, SIGN_IN),
    # This exercise has no items. tests/console/test_marking_page.py has one that does.
    "console GET /exercises/<exercise>/marking": staff(400, SIGN_IN),
    "console POST /exercises/<exercise>/marking": staff(400, SIGN_IN),
    "console GET /exercises/<exercise>/regrade": instructor(200, SIGN_IN),
    "console POST /exercises/<exercise>/regrade": instructor(400, SIGN_IN),
    "console GET /exercises/<exercise>/regrade/live": instructor(200, SIGN_IN),
    "console GET /appeals": staff(200, SIGN_IN),
    "console POST /appeals": staff(400, SIGN_IN),
    "console GET /roster": staff(200, SIGN_IN),
    "console POST /roster": staff(400, SIGN_IN),
    "console GET /staff": instructor(200, SIGN_IN),
    "console POST /staff": instructor(400, SIGN_IN),
    "console GET /lms": instructor(200, SIGN_IN),
    "console POST /lms": instructor(400, SIGN_IN),
    "console GET /lms/scores/<exercise>": instructor(200, SIGN_IN),
    "console POST /lms/scores/<exercise>": instructor(400, SIGN_IN),
    "console GET /key": students(200, SIGN_IN),
    "console POST /key": students(400, SIGN_IN),
    # No key counts here, only the LMS's signature, and this class has no LMS. tests/lti has the rest.
    "console GET /lti/keys": anyone(),
    "console GET /lti/login": anyone(404),
    "console POST /lti/login": anyone(404),
    "console GET /lti/launch": anyone(303),
    "console POST /lti/launch": anyone(404),
    "console GET /room": staff(200, SIGN_IN),
    "console POST /room": staff(400, SIGN_IN),
    "console GET /room/live": staff(200, SIGN_IN),
    "console GET /board": staff(200, SIGN_IN),
    "console GET /board/live": staff(200, SIGN_IN),
    "console GET /student": staff(200, SIGN_IN, other_ta=403),
    "console POST /student": staff(400, SIGN_IN, other_ta=403),
    "console GET /gradebook": staff(200, SIGN_IN),
    "console POST /gradebook": staff(400, SIGN_IN),
    "console GET /gradebook/export": staff(200, SIGN_IN),
    "console GET /spend": staff(200, SIGN_IN, section_ta=403),
    "console POST /spend": staff(400, SIGN_IN, section_ta=403),
    "console GET /spend/export": staff(200, SIGN_IN, section_ta=403),
    "console GET /doctor": staff(200, SIGN_IN),
    "console GET /work": students(200, SIGN_IN),
    "console GET /work/<exercise>": students(200, SIGN_IN),
    "console POST /work/<exercise>": students(400, SIGN_IN),
    "console GET /work/<exercise>/appeal": students(200, SIGN_IN),
    "console POST /work/<exercise>/appeal": students(400, SIGN_IN),
    "console GET /work/<exercise>/live": students(200, SIGN_IN),
    "console GET /work/<exercise>/starter": students(200, SIGN_IN),
    "console GET /sessions/<session>": owner(SIGN_IN),
    "console GET /sessions/<session>/live": owner(SIGN_IN),
    "console GET /submissions/<submission>": owner(SIGN_IN),
    "console POST /submissions/<submission>": answers(SIGN_IN, SIGN_IN, 400, 404, SIGN_IN, 400, other_ta=404),
    "console GET /submissions/<submission>/live": owner(SIGN_IN),
    "console GET /submissions/<submission>/raw": owner(SIGN_IN),
    "console GET /submissions/<submission>/packet": owner(SIGN_IN),
}
