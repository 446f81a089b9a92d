"""A student asks for another look, and staff answer."""

import pytest

from labhour_console.operations.people import personal
from labhour_console.operations.work import appeals, exercises, finals, readiness
from labhour_console.operations.work import submissions as work
from labhour_core.course.people import Principal
from labhour_core.limits import APPEAL_MESSAGES
from labhour_store.keys import key
from labhour_store.records.audit import audit
from tests.console.browser import KEY, Browser
from tests.store.calls import refusal_of


@pytest.fixture
def appeal(project, course, signed_in):
    project.hand_in()
    project.mark_all()
    finals.release(course, exercise="pro")
    return lambda text="Look again.", who="student": appeals.appeal(signed_in(who), exercise="pro", text=text)


def answer(course, text="No.", student="student", **more):
    return appeals.answer(course, exercise="pro", student=student, text=text, **more)


def test_there_is_no_appeal_before_release(project, signed_in):
    assert refusal_of(appeals.appeal, signed_in("student"), exercise="pro", text="Why?") == "not_released"


def test_an_appeal_is_opened_answered_opened_again_and_closed(appeal, course, store, tess, signed_in):
    assert refusal_of(answer, tess) == "unknown_appeal"
    assert refusal_of(appeal, " ") == "invalid_request"
    assert [appeal().state, answer(tess).state, appeal("But\r\nsee p. 2").state] == [
        "open",
        "answered",
        "open",
    ]
    assert "wait for an answer: 1" in " ".join(readiness.marking_reminders(course))
    assert refusal_of(answer, course, seen=2) == "appeal_changed"
    closed = answer(course, "Final.", close=True, seen=3)
    assert [(one.by, one.text) for one in closed.thread[1:]] == [
        ("tess", "No."),
        ("student", "But\nsee p. 2"),
        ("instructor", "Final."),
    ]
    assert refusal_of(appeal) == "appeal_closed"
    told = [work.status(signed_in(one), "localhost").exercises[0] for one in ("student", "other")]
    assert [(one.appeal, one.answer) for one in told] == [("closed", "Final."), (None, None)]
    assert audit(store.db, store.ledger).mismatches == []
    store.db.redis.hdel(key("appeals", "pro"), "student")
    assert len(audit(store.db, store.ledger).mismatches) == 1


def test_a_student_cannot_fill_the_store_with_one(appeal):
    for _ in range(APPEAL_MESSAGES):
        appeal()
    assert refusal_of(appeal) == "appeal_closed"


def test_staff_list_their_own_sections_with_the_open_ones_first(appeal, course, sections):
    for one in ("mon1", "thu1", "mon2"):
        appeal(who=one)
    monday = course.seen_by(Principal("mo", "ta", sections=frozenset({"Mon"})))
    answer(monday, student="mon1")
    assert [one.student for one in appeals.appeals(monday)] == ["mon2", "mon1"]
    assert refusal_of(answer, monday, student="thu1") == "other_section"


def test_it_goes_with_its_student_and_with_its_exercise(appeal, course, store):
    appeal(), appeal(who="other")
    personal.erase_student(course, student="other", confirm="erase")
    assert list(store.appeals.of("pro")) == ["student"]
    exercises.remove_exercise(course, exercise="pro", with_work=True)
    assert store.appeals.of("pro") == {}


def test_both_sides_have_a_page_on_which_text_stays_text(appeal, cast, console, tmp_path):
    app = console(labs=tmp_path)
    student, staff = Browser(app, cast.keys["student"]), Browser(app, KEY)
    assert student.post("/work/pro/appeal", do="appeal", text="<i>Why</i>\r\nso low?").status_code == 303
    assert "&lt;i&gt;Why&lt;/i&gt;\nso low?" in staff.get("/appeals?exercise=pro").text
    form = {"do": "answer", "exercise": "pro", "student": "student", "text": "<b>Seeds</b>"}
    appeal("And page 2.")
    stale = staff.post("/appeals", **form, seen="1")
    assert (stale.status_code, "&lt;b&gt;Seeds&lt;/b&gt;</textarea>" in stale.text) == (409, True)
    assert staff.post("/appeals", **form, seen="2", close="").status_code == 303
    page = student.get("/work/pro/appeal").text
    assert ("&lt;b&gt;Seeds" in page, "is closed" in page, "<textarea" in page) == (True, True, False)
