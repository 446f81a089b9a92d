"""The roles, names and sections that real course systems give."""

from dataclasses import replace

import pytest

from labhour_console.lti.tool import Addresses
from labhour_console.operations.people import lms as operations
from labhour_console.operations.people import roster, staff
from labhour_console.operations.records.ledger import audit
from labhour_console.operations.work import marking
from tests.lti.conftest import TOOL
from tests.lti.lms import LEARNER, TA, TEACHER, VOCABULARY, User
from tests.lti.test_launches import code, members

ADMIN = [*TEACHER, f"{VOCABULARY}system/person#Administrator"]
NON_EDITING = User("Ned Ash", LEARNER, "na@example.edu", launches_as=TEACHER)


@pytest.mark.parametrize("link", ["home", "choose"])
@pytest.mark.parametrize(
    "user",
    [
        User("A manager", [], launches_as=TEACHER),
        User("An administrator", [], launches_as=ADMIN),
        User("An administrator who switched role", [], launches_as=LEARNER),
        User("A teacher who switched role", TEACHER, launches_as=LEARNER),
        User("A suspended teacher", TEACHER, status="Inactive", launches_as=TEACHER),
    ],
    ids=lambda user: user.name,
)
def test_a_role_that_the_roster_does_not_support_gets_nothing(browser, lms, store, user, link):
    lms.users["u-new"] = user
    assert code(browser.launch("u-new", link)) == "lti_no_role"
    assert (browser.home(), store.students.all(), members(store)) == ("/sign-in", [], [])


@pytest.mark.parametrize("synced_first", [True, False])
def test_a_non_editing_teacher_is_a_ta_and_no_student(browser, lms, course, store, cast, synced_first):
    cast.exercise()
    lms.users["u-ned"] = replace(NON_EDITING)
    if synced_first:
        operations.sync_lms_roster(course)
    browser.launch("u-ned")
    assert (browser.get("/room").status_code, browser.get("/lms").status_code) == (200, 403)
    lms.users["u-ned"].launches_as = LEARNER
    assert code(browser.launch("u-ned")) == "lti_no_role"
    sync = operations.sync_lms_roster(course)
    assert (sync.students, sync.gone, members(store)) == (2, (), [("na@example.edu", "ta")])
    assert store.students.ids() == sorted(store.lms.users()) == ["7301", "uo@example.edu"]
    assert audit(course).ok


def test_a_student_who_joins_the_staff_loses_no_work(browser, lms, course, store, cast):
    cast.exercise()
    browser.launch("u-ida")
    marking.override(course, exercise="ex", student="7301", score=1, reason="seen in class")
    lms.users["u-ida"].launches_as = TEACHER
    browser.launch("u-ida")
    assert (members(store), store.marks.overrides("ex")["7301"].score) == ([("7301", "ta")], 1)
    assert store.lms.users() == {"7301": "u-ida"}


def test_a_ta_who_becomes_a_student_is_enrolled_and_named_as_gone(browser, lms, course):
    browser.launch("u-ta")
    lms.users["u-ta"].roles = LEARNER
    assert browser.launch("u-ta").status_code == 200
    operations.sync_lms_roster(course)
    assert operations.lms_status(course).gone == ["Theo Banks"]


def test_without_the_roster_nobody_joins_the_staff_or_rises_in_it(browser, lms, course, store):
    lms.users["u-ned"] = NON_EDITING
    browser.launch("u-ned")
    lms.instead = ("Down", 503)
    assert [browser.launch(user).status_code for user in ("u-ned", "u-ida")] == [303, 200]
    assert code(browser.launch("u-teacher")) == "lms_unavailable"
    assert members(store) == [("na@example.edu", "ta")]
    staff.add_staff(course, id="tm@example.edu", name="Tess", role="instructor")
    browser.launch("u-teacher")
    assert browser.get("/lms").status_code == 200


def test_a_tas_sections_outlast_a_change_of_role(browser, lms, course, store):
    roster.import_roster(course, b"id,name,section\n1,Al Roy,Mon\n2,Bo Li,Tue\n")
    staff.add_staff(course, id="tb@example.edu", name="Theo", role="ta", sections=["Mon"])
    for roles, sections in ((TA, ("Mon",)), (TEACHER, ()), (TA, ("Mon",))):
        lms.users["u-ta"].roles = roles
        browser.launch("u-ta")
        assert [one.sections for one in staff.list_staff(course)] == [sections]
        assert ("Bo Li" in browser.get("/gradebook").text) == (not sections)


def test_names_that_moodle_escapes_are_stored_as_written(lms, course, store):
    lms.users["u-ida"].name, lms.users["u-uma"].name = "Ida O'Voss", "Uma & Orr"
    operations.sync_lms_roster(course)
    assert [one.name for one in store.students.all()] == ["Ida O'Voss", "Uma & Orr"]
    store.students.enrol(lambda enrolled: [replace(enrolled[0], name="Ida O&#039;Voss")])
    operations.sync_lms_roster(course)
    assert store.students.get("7301").name == "Ida O'Voss"


def test_a_variable_that_canvas_left_unexpanded_is_nobodys_id(browser, lms, store):
    lms.kind, lms.users["u-new"] = "canvas", User("Noor Aziz", LEARNER, "na@example.edu")
    assert [browser.launch(user).status_code for user in ("u-uma", "u-new")] == [200, 200]
    assert store.students.ids() == ["uo@example.edu", "na@example.edu"]


def test_sections_follow_canvas_until_an_instructor_gives_others(browser, lms, course, store):
    lms.kind, lms.custom_fields = "canvas", Addresses.under(TOOL).for_canvas()["custom_fields"]

    def launched_in(sections):
        lms.users["u-ida"].sections = sections
        browser.launch("u-ida")
        return store.students.get("7301").sections

    assert launched_in(None) == ()
    assert launched_in(["Lab 1, Mon", "Lecture"]) == launched_in(None) == ("Lab 1, Mon", "Lecture")
    assert launched_in(["Thu"]) == ("Thu",)
    roster.import_roster(course, b"id,name,section\n7301,Ida Voss,Evening\n")
    assert launched_in(["Fri"]) == ("Evening",)
