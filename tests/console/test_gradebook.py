import pytest

from labhour_console.auth import principal_of_key
from labhour_console.gradebook import gradebook
from labhour_console.operations.work import exercises, grades, marking
from labhour_console.operations.work import submissions as work
from labhour_core.results.grades import Grade
from labhour_store.keys import key
from tests.store.calls import refusal_of


def cell(store, student="student"):
    return next(
        row.cells["ex"]
        for row in gradebook(store, store.students.all(), store.exercises.all()).rows
        if row.student.id == student
    )


@pytest.mark.parametrize(
    ("handed_in", "score", "verdict", "late"),
    [
        ([], None, None, False),
        ([("error", 0)], None, "error", False),
        ([("fail", -1), ("error", 0)], 0, "fail", False),
        ([("pass", -1), ("fail", 0)], 1, "pass", False),
        ([("fail", 0), ("pass", 1)], 0, "fail", False),
        ([("pass", 1)], None, "pass", True),
    ],
)
def test_the_best_on_time_submission_counts(store, hand_in, handed_in, score, verdict, late):
    for result, minutes in handed_in:
        hand_in(result, minutes)
    assert (cell(store).score, cell(store).verdict, cell(store).late) == (score, verdict, late)


def test_a_witnessed_pass_beats_a_later_self_reported_one(store, hand_in):
    hand_in("pass", -5, evidence="witnessed")
    hand_in("pass")
    assert cell(store).evidence == "witnessed"


def test_an_extension_given_afterwards_counts(course, hand_in):
    hand_in("pass", 10)
    exercises.extend(course, exercise="ex", student="student", minutes=10)
    assert cell(course.store).score == 1


def test_a_pairs_verdict_counts_for_both_and_only_they_can_read_it(course, cast, hand_in):
    submission = hand_in("pass")
    other = course.seen_by(principal_of_key(course, cast.student("other")))
    assert refusal_of(work.submission, other, submission) == "unknown_submission"
    exercises.pair(course, exercise="ex", students=["student", "other"])
    assert cell(course.store, "other").score == 1
    assert work.submission(other, submission).verdict.verdict == "pass"


def test_an_override_stands_until_it_is_removed_and_its_reason_is_the_instructors_own(course, cast, hand_in):
    hand_in("fail")
    marking.override(course, exercise="ex", student="student", score="0.5", reason="private note")
    assert (cell(course.store).score, cell(course.store).override_reason) == (0.5, "private note")
    student = course.seen_by(principal_of_key(course, cast.student()))
    assert "private note" not in str(work.status(student, "localhost"))
    marking.override(course, exercise="ex", student="student", score=None, reason="my mistake")
    assert cell(course.store).score == 0
    assert grades.grades(course).failures_per_gate == {"ex": {"shape": 1}}


def test_a_rehearsal_is_in_no_export(course, cast, hand_in):
    cast.student("simulated.1")
    cast.exercise("simulated.ex")
    assert "simulated" not in grades.export_grades(course).csv
    assert "simulated.ex" in grades.grades(course).exercises


def test_an_error_is_no_gates_failure_and_a_fail_that_names_no_gate_is_still_counted(course, store, hand_in):
    for result, gates in [("error", {"failed_gates": ["witness"]}), ("fail", {})]:
        store.attempts.submit("ex", "student", b"zip")
        given = Grade.from_json({"verdict": result, "reasons": ["some_code"], **gates})
        store.attempts.finish(store.grading.claim("student"), given)
    assert grades.grades(course).failures_per_gate == {"ex": {"unnamed": 1}}


@pytest.mark.parametrize("extended", ["student", "other"])
def test_either_partners_extension_makes_their_work_on_time_wherever_it_is_shown(
    course, cast, hand_in, extended
):
    submission = hand_in("pass", 10)
    exercises.pair(course, exercise="ex", students=["student", "other"])

    def lateness(student):
        own = course.seen_by(principal_of_key(course, cast.student(student)))
        [listed] = grades.student_submissions(course, exercise="ex", student=student)
        [status] = work.status(own, "localhost").exercises
        return {
            cell(course.store, student).late,
            listed.late,
            work.submission(own, submission).late,
            status.grade.late,
        }

    assert lateness("student") == lateness("other") == {True}
    exercises.extend(course, exercise="ex", student=extended, minutes=10)
    assert lateness("student") == lateness("other") == {False}


def test_an_attempt_that_fails_its_checks_is_no_gates_failure(course, store, hand_in):
    store.db.redis.hset(key("submission", hand_in(None)), "ran_on", "laptop")
    given = Grade("fail", 0.5)
    store.attempts.finish(store.grading.claim("student"), given)
    assert (grades.grades(course).failures_per_gate, cell(store).score) == ({"ex": {}}, 0.5)
