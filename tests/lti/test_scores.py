"""What reaches the LMS's gradebook. The job is called here by hand; test_browser.py has the worker."""

import re
import sys
from dataclasses import replace

import pytest

from labhour_console.lti import scores, services
from labhour_console.lti.gradebook import LmsGradebook
from labhour_console.lti.worker import attend_to
from labhour_console.operations.people import lms as operations
from labhour_console.operations.work import exercises, finals, marking
from labhour_core.course.lateness import DAY_MS
from labhour_core.course.lms import LmsColumn
from labhour_core.labs.packets import pack
from labhour_episodes.attempt import Regrade
from labhour_store.keys import key
from tests.helpers import run_agent
from tests.lti.conftest import fields
from tests.lti.lms import CLIENT

UMA = "uo@example.edu"
MARCH = 1_740_787_200_000  # 2025-03-01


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
    def submit(student, result, day=None):
        submission = store.attempts.submit("ex", student, b"zip")
        if day:
            store.db.redis.hset(key("submission", submission), "submitted_at", MARCH + (day - 1) * DAY_MS)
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
    sent = LmsGradebook.send
    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(LmsGradebook, "send", lambda *given: sys.exit(sent(*given)))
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
    assert send() == {"u-ida": (10, 10), "u-uma": (5, 10)}


def test_nothing_of_a_forgotten_student_is_kept(send, course, store):
    override(course, "7301", 1)
    send()
    store.lms.forget("7301")
    assert (store.lms.users(), store.lms.deliveries("ex")) == ({UMA: "u-uma"}, {})


def add_link(lms, browser):
    lms.app.test_client().post("/chosen", data=fields(browser.launch("u-teacher", "choose")))


def only_column(lms):
    [column] = lms.columns
    return column


@pytest.mark.parametrize("opened", [True, False])
@pytest.mark.parametrize("link_first", [True, False])
def test_an_exercise_has_one_column_whenever_its_link_is_added(
    send, lms, course, browser, link_first, opened
):
    override(course, "7301", 0.8)
    if not link_first:
        send()
    add_link(lms, browser)
    if opened:
        browser.launch("u-teacher", "ex")
    send()
    column = only_column(lms)
    assert (lms.columns[column]["id"], lms.standing(column)) == (lms.links["ex"]["column"], {"u-ida": 8})
    assert states(course) == {"7301": "sent"}


def test_a_teachers_grades_move_to_the_links_column_too(send, lms, course, browser):
    override(course, "7301", 0.8)
    send()
    lms.edits = {(only_column(lms), "u-ida"): 9, (only_column(lms), "u-uma"): 4}
    add_link(lms, browser)
    send()
    assert lms.standing(only_column(lms)) == {"u-ida": 9, "u-uma": 4}
    assert states(course) == {"7301": "differs", UMA: "differs"}


def test_a_move_that_takes_several_jobs_ends_with_one_column(send, lms, course, browser, monkeypatch):
    override(course, "7301", 0.8)
    override(course, UMA, 0.8)
    send()
    add_link(lms, browser)
    monkeypatch.setattr(scores, "_BATCH", 1)
    override(course, "7301", 0.5)
    override(course, UMA, 0.5)
    send()
    assert len(lms.columns) == 2
    send()
    assert lms.standing(only_column(lms)) == {"u-ida": 5, "u-uma": 5}


@pytest.mark.parametrize("why", ["read grades", "not a student here", "not in the course", "is not labhour"])
def test_a_column_that_may_hold_a_teachers_only_copy_is_kept_and_named(
    send, lms, course, browser, store, why
):
    override(course, "7301", 0.8)
    override(course, UMA, 0.8)
    send()
    ours = only_column(lms)
    lms.edits[ours, "u-ta" if why == "not a student here" else "u-ida"] = 9
    lms.shows_results = why != "read grades"
    lms.users["u-ida"].status = "Inactive" if why == "not in the course" else "Active"
    add_link(lms, browser)
    if why == "is not labhour":  # The scores have gone to the link's column already.
        link = lms.links["ex"]["column"]
        store.lms.set_column("ex", LmsColumn(url=link, of_link=True))
        moved = {
            one: it.model_copy(update={"column": link}) for one, it in store.lms.deliveries("ex").items()
        }
        store.lms.note_deliveries("ex", moved)
    send()
    browser.launch("u-teacher")
    assert ours in lms.columns and re.search(f"counts twice[^<]*{why}", browser.get("/lms").text)
    del lms.columns[ours]
    send()
    assert "counts twice" not in browser.get("/lms").text


def test_a_grade_that_a_teacher_edited_in_moodle_is_not_shown_as_sent(send, lms, course, browser):
    add_link(lms, browser)
    override(course, "7301", 0.8)
    override(course, UMA, 1 / 3)
    send()
    lms.edits[only_column(lms), "u-ida"] = 6
    override(course, "7301", 1)
    send()
    assert states(course) == {"7301": "differs", UMA: "sent"}
    [tally] = operations.lms_tallies(course)
    assert (tally.sent, tally.differ, tally.failed) == (1, 1, 0)
    browser.launch("u-teacher")
    assert re.search(r"The LMS has\s+6 of 10", browser.get("/lms/scores/ex").text)
    lms.edits.clear()
    send()
    assert (states(course), len(lms.received)) == ({"7301": "sent", UMA: "sent"}, 3)


def test_a_teachers_grade_stays_where_labhour_has_none(send, lms, course):
    override(course, "7301", 1)
    send()
    lms.edits[only_column(lms), "u-uma"] = 4
    send()
    exercises.set_exercise(course, exercise="ex", policy={"points": 20})
    operations.resend_scores(course, exercise="ex", every=True)
    send()
    assert lms.standing(only_column(lms)) == {"u-ida": 10, "u-uma": 4}
    lms.edits.clear()
    send()
    assert states(course) == {"7301": "sent"}


def handed(lms):
    return {user: (one.at[:10], one.attempts) for (_, user), one in lms.handed.items()}


def test_on_canvas_a_changed_grade_keeps_its_works_date_and_uses_no_attempt(send, submit, lms, course, cast):
    lms.kind, store = "canvas", course.store
    submit("7301", "fail", day=1)
    assert send() == {"u-ida": (0, 10)}
    store.attempts.advance(store.submissions.of("ex", ["7301"])[0].id, Regrade())
    cast.grade("7301", "pass")
    assert send() == {"u-ida": (10, 10)}
    submit("7301", "pass", day=9)
    operations.resend_scores(course, exercise="ex", every=True)
    send()
    override(course, "7301", 0.9)
    override(course, UMA, 0.5)
    assert send() == {"u-ida": (9, 10), "u-uma": (5, 10)}
    override(course, "7301", None)
    override(course, UMA, None)
    assert send() == {"u-ida": (10, 10), "u-uma": (None, None)}
    assert handed(lms) == {"u-ida": ("2025-03-01", 1)}


def test_on_canvas_better_work_is_a_new_submission_and_counts_with_no_attempt_left(send, submit, lms):
    lms.kind = "canvas"
    for student, lms.attempts in (("7301", None), (UMA, 1)):
        submit(student, "fail", day=1)
        send()
        submit(student, "pass", day=9)
        send()
    assert send() == {"u-ida": (10, 10), "u-uma": (10, 10)}
    assert handed(lms) == {"u-ida": ("2025-03-09", 2), "u-uma": ("2025-03-01", 1)}


def test_a_concluded_course_is_not_asked_for_each_student(send, lms, course):
    override(course, "7301", 1)
    send()
    lms.concluded = True
    override(course, "7301", 0.5)
    override(course, UMA, 0.5)
    send()
    troubles = ["concluded" in one.trouble for one in operations.lms_scores(course, exercise="ex")]
    assert (troubles, lms.refused) == ([True, True], 1)


def test_brightspace_is_given_its_own_audience(send, lms, course, browser):
    lms.kind = "brightspace"
    assert "no token" in operations.sync_lms_roster(course).trouble
    login_url = f"{lms.url}/d2l/lti/authenticate"
    operations.register_lms(course, issuer=lms.url, client_id=CLIENT, login_url=login_url)
    override(course, "7301", 1)
    assert (send(), browser.launch("u-teacher").status_code) == ({"u-ida": (10, 10)}, 303)


def test_a_moodle_that_cannot_fetch_our_key_takes_the_one_on_the_page(send, lms, course, browser):
    browser.launch("u-teacher")
    lms.init_platform_config()
    lms.fetch_public_key = lambda _: {"keys": []}
    assert "LMS page" in operations.sync_lms_roster(course).trouble
    lms.pasted_key = re.search(r'id="pem"[^>]*>([^<]+)<', browser.get("/lms").text)[1]
    override(course, "7301", 1)
    assert send() == {"u-ida": (10, 10)}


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


def test_a_final_run_is_sent_once_released_and_dates_from_its_upload(send, store, course, cast, lms, browser):
    store.exercises.save(
        replace(cast.exercise("ex", "tool-loop", final=True, points=10), has_hidden=True), "set"
    )
    upload = store.attempts.start("ex", "7301", "server", "", "scripted", packet=pack({"agent.py": b""}))
    store.db.redis.hset(key("submission", upload), "submitted_at", MARCH)
    run_agent(store, upload, 1)
    assert send() == {}
    store.attempts.start_final(store.submissions.get(upload), "", "scripted")
    run_agent(store, f"final-{upload}", 0.625, hidden=True)

    def shown():
        landing = browser.launch("u-ida")
        pages = [landing, *map(browser.get, (browser.home(), "/work/ex", f"/submissions/final-{upload}"))]
        return " ".join(page.text for page in pages)

    assert (send(), "6.25" in shown(), "0.62" in shown()) == ({}, False, False)
    finals.release(course, exercise="ex")
    assert (send(), "6.25" in shown()) == ({"u-ida": (6.25, 10)}, True)
    assert store.lms.deliveries("ex")["7301"].submitted_at == MARCH
    final = shown().partition("Final run")[2]
    assert "Episodes: 10." in final and "zq-" not in final
