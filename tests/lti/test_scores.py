"""What reaches the LMS's gradebook. The job is called here by hand; test_browser.py has the worker."""

import sys

import pytest

from labhour_console.lti import scores, services
from labhour_console.lti.worker import attend_to
from labhour_console.operations.people import lms as operations
from labhour_console.operations.work import marking
from labhour_episodes.attempt import Regrade
from tests.lti.conftest import fields

UMA = "uo@example.edu"


@pytest.fixture
def send(lms, course, cast):
    cast.exercise("ex", points=10)
    operations.sync_lms_roster(course)

    def send():
        attend_to(course, "ex")
        return {user: score for (_, user), score in lms.gradebook().items()}

    return send


@pytest.fixture
def submit(store, cast):
    def submit(student, result):
        store.attempts.submit("ex", student, b"zip")
        cast.grade(student, result)

    return submit


def override(course, student, score):
    marking.override(course, exercise="ex", student=student, score=score, reason="seen in class")


def states(course):
    return {one.student: one.state for one in operations.lms_scores(course, exercise="ex")}


def test_a_score_goes_once_and_an_error_never(send, submit, lms, course):
    submit("7301", "error")
    assert (send(), lms.columns) == ({}, {})
    submit("7301", "pass")
    submit(UMA, "fail")
    assert states(course) == {"7301": "waiting", UMA: "waiting"}
    assert send() == {"u-ida": (10, 10), "u-uma": (0, 10)}
    submit(UMA, "error")
    send()
    assert (len(lms.received), states(course)) == (2, {"7301": "sent", UMA: "sent"})


def test_a_regrade_and_an_override_are_sent_too(send, submit, course, cast, store):
    submit("7301", "fail")
    send()
    store.attempts.advance(store.submissions.of("ex", ["7301"])[0].id, Regrade())
    assert send() == {"u-ida": (0, 10)}
    cast.grade("7301", "pass")
    assert send() == {"u-ida": (10, 10)}
    override(course, "7301", 0.75)
    override(course, UMA, 0.5)
    assert send() == {"u-ida": (7.5, 10), "u-uma": (5, 10)}
    override(course, "7301", None)
    override(course, UMA, None)
    assert send() == {"u-ida": (10, 10), "u-uma": (None, None)}


def test_the_ledger_says_which_exercises_to_look_at(send, submit, course, cast, store):
    cast.exercise("other")
    everything, seen = store.lms.changed_since(None)
    assert (everything, store.lms.changed_since(seen)[0]) == ({"ex", "other"}, set())
    for change in (lambda: submit("7301", "pass"), lambda: override(course, UMA, 1)):
        change()
        changed, seen = store.lms.changed_since(seen)
        assert changed == {"ex"}


@pytest.mark.parametrize(
    ("instead", "said"),
    [
        (("<html>Down</html>", 503), "503"),
        (({"error": "invalid_client"}, 401), "fetch labhour's public keys"),
        (("<html>Sign in</html>", 200), "not what LTI says"),
        (({}, 200), "not what LTI says"),
        (("", 302, {"Location": "/login"}), "has moved"),
        ((" " * 9000, 200), "too long"),
    ],
)
def test_scores_wait_out_an_outage(send, lms, course, store, monkeypatch, instead, said):
    monkeypatch.setattr(services, "LMS_REPLY_BYTES", 8000)
    monkeypatch.setattr(scores, "_FIRST_WAIT_MS", 0)
    override(course, "7301", 1)
    lms.instead = instead
    assert send() == {}
    [failed] = operations.lms_scores(course, exercise="ex")
    assert failed.state == "failed" and said in failed.trouble
    assert said in operations.sync_lms_roster(course).trouble
    lms.instead = None
    store.lms.enqueue_due("a.job", 1)
    assert ["ex"] in [list(job.args) for job in store.lms.queue.jobs]
    assert send() == {"u-ida": (10, 10)}


def test_one_students_refusal_holds_up_nobody_and_is_not_hammered(send, lms, course, browser, monkeypatch):
    monkeypatch.setattr(scores, "_FIRST_WAIT_MS", 600_000)
    lms.users["u-ida"].status = "Inactive"
    override(course, "7301", 1)
    override(course, UMA, 1)
    assert send() == {"u-uma": (10, 10)}
    browser.launch("u-teacher")
    page = browser.get("/lms/scores/ex")
    assert "User is not in the course" in page.text and page.text.index("Ida") < page.text.index("Uma")
    lms.users["u-ida"].status = "Active"
    assert send() == {"u-uma": (10, 10)}
    browser.post("/lms/scores/ex", fields(page) | {"do": "resend_scores"})
    assert (len(send()), len(lms.received)) == (2, 2)


def test_a_job_that_dies_after_sending_loses_nothing(send, course, monkeypatch):
    override(course, "7301", 1)
    sent = scores.AssignmentsGradesService.put_grade
    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(
            scores.AssignmentsGradesService, "put_grade", lambda *given: sent(*given) and sys.exit()
        )
        send()
    override(course, "7301", None)
    assert send() == {"u-ida": (None, None)}


def test_a_deleted_column_is_made_again_and_filled(send, lms, course, monkeypatch):
    monkeypatch.setattr(scores, "_FIRST_WAIT_MS", 0)
    override(course, "7301", 1)
    send()
    lms.columns.clear()
    override(course, UMA, 0.5)
    assert send() == {}
    assert send() == {"u-uma": (5, 10)}
    assert send() == {"u-ida": (10, 10), "u-uma": (5, 10)}


def test_nothing_of_a_forgotten_student_is_kept(send, course, store):
    override(course, "7301", 1)
    send()
    store.lms.forget("7301")
    assert (store.lms.users(), store.lms.deliveries("ex")) == ({UMA: "u-uma"}, {})


@pytest.mark.parametrize("link_first", [True, False])
def test_an_exercise_has_one_column_whenever_its_link_is_added(send, lms, course, browser, link_first):
    override(course, "7301", 1)
    if not link_first:
        send()
    lms.app.test_client().post("/chosen", data=fields(browser.launch("u-teacher", "choose")))
    assert (send(), len(lms.columns)) == ({"u-ida": (10, 10)}, 1)


def test_an_lms_that_allows_no_new_column_says_what_to_do(send, lms, course, browser):
    lms.may_add_columns = False
    browser.launch("u-teacher")
    override(course, "7301", 1)
    assert send() == {}
    assert "Add a graded link" in operations.lms_scores(course, exercise="ex")[0].trouble


def test_a_list_that_goes_on_at_another_site_is_not_followed(lms):
    lms.instead = (
        {"members": []},
        200,
        {"Link": f'<{lms.url.replace("127.0.0.1", "localhost")}/x>; rel="next"'},
    )
    with services.session() as session, pytest.raises(services.LmsTrouble, match="another site"):
        session.get(f"{lms.url}/members")
