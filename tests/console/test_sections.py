"""Sections: what each page shows of one, and the times that each has."""

import shutil

import pytest

from labhour_console.operations.people import roster
from labhour_console.operations.room import board
from labhour_console.operations.work import exercises, grades
from labhour_console.operations.work import submissions as work
from labhour_core.course.lateness import Window
from labhour_core.labs.catalog import BUILT_IN
from tests.console.browser import Browser
from tests.store.calls import ask, refusal_of

PAST, EARLIER, SOON, LATER = (f"{year}-03-01T12:00:00+00:00" for year in (2021, 2020, 2090, 2091))


@pytest.fixture(autouse=True)
def exercise(course, cast, sections):
    course.store.room.set_timezone("UTC")
    cast.exercise()


def time_for(course, section, **times):
    return exercises.set_exercise(course, exercise="ex", section=section, **times)


def test_room_board_gradebook_and_export_filter_by_section(course, cast):
    refusal_of(cast.session, "thu1", max_turns=999)
    refusal_of(cast.session, "mon1", timeout_seconds=999)
    course.store.attempts.submit("ex", "mon2", b"zip")
    cast.grade("mon2", "pass")
    monday, thursday = (board.watch(course, section=name) for name in ("Mon", " thu "))
    assert [one.id for one in thursday.students] == ["thu1", "both"]
    assert (thursday.enrolled, thursday.connected, thursday.passed, thursday.stuck) == (2, 1, 0, 1)
    assert (monday.enrolled, monday.connected, monday.passed, monday.absent) == (3, 1, 1, 2)
    assert board.board(course, section="Thu").codes == [("max_turns_outside_class_band", 1)]
    assert len(board.board(course).codes) == 2
    assert [one.id for one in grades.grades(course, section="Thu").students] == ["thu1", "both"]
    assert grades.export_grades(course, section="Thu").csv.count("\n") == 3
    assert refusal_of(grades.grades, course, section="Fri") == "unknown_section"


def test_the_live_parts_of_a_page_keep_its_section(instructor):
    assert "/room/live?section=Thu" in instructor.get("/room?section=Thu").text
    assert "/board/live?section=Thu" in instructor.get("/board?section=Thu").text
    assert "Zoe" not in instructor.get("/room/live?section=Thu").text
    assert "<small>of 2</small>" in instructor.get("/board/live?section=Thu").text


def test_each_student_has_their_sections_times_and_sees_no_others(course, signed_in):
    exercises.set_exercise(course, exercise="ex", closes_at="2095-01-01 00:00")
    time_for(course, "Mon", opens_at=EARLIER, closes_at=PAST)
    time_for(course, "Thu", opens_at=SOON, closes_at=LATER)
    seen = {
        one: work.status(signed_in(one), "localhost").exercises[0] for one in ("mon1", "thu1", "both", "none")
    }
    assert {one: (own.opens_at, own.closes_at, own.open, own.upcoming) for one, own in seen.items()} == {
        "mon1": (EARLIER, PAST, True, False),
        "thu1": (SOON, LATER, False, True),
        "both": (EARLIER, LATER, True, False),
        "none": (None, "2095-01-01T00:00:00+00:00", True, False),
    }
    assert not any(own.sections for own in seen.values())
    assert board.board(course, section="Thu").exercise.closes_at == LATER


def test_a_section_without_times_does_not_widen_the_one_that_has_them(course):
    time_for(course, "Mon", closes_at=PAST)
    windows = course.store.windows.of(course.store.exercises.get("ex"), ["both", "mon1", "thu1"])
    assert windows["both"] == windows["mon1"] != windows["thu1"] == Window()


def test_a_time_that_a_section_lacks_is_the_classs(course, signed_in):
    exercises.set_exercise(course, exercise="ex", opens_at=EARLIER, closes_at=LATER)
    time_for(course, "Mon", opens_at=PAST)
    time_for(course, "Thu", closes_at=SOON)
    own = [work.status(signed_in(one), "localhost").exercises[0] for one in ("mon1", "thu1")]
    assert [(one.opens_at, one.closes_at) for one in own] == [(PAST, LATER), (EARLIER, SOON)]
    assert list(time_for(course, "Mon", opens_at="none").sections) == ["Thu"]


def test_sessions_end_and_work_is_late_by_section(course, cast):
    sessions = {one: cast.session(one) for one in ("mon1", "thu1")}
    time_for(course, "Mon", closes_at=PAST)
    assert refusal_of(course.store.calls.admit, ask(sessions["mon1"])) == "exercise_closed"
    assert refusal_of(cast.session, "mon2") == "exercise_id_mismatch"
    course.store.calls.admit(ask(sessions["thu1"]))
    for student in sessions:
        course.store.attempts.submit("ex", student, b"zip")
        cast.grade(student, "pass")
    scores = {one.id: one.cells["ex"].score for one in grades.grades(course).students}
    assert (scores["mon1"], scores["thu1"]) == (None, 1)


def test_a_partner_in_a_later_section_and_an_extension_keep_sessions_open(course, cast):
    time_for(course, "Mon", closes_at=PAST)
    exercises.pair(course, exercise="ex", students=["mon1", "thu1"])
    course.store.calls.admit(ask(cast.session("mon1")))
    course.store.accounts.extend("ex", "both", 10**8, "")
    exercises.pair(course, exercise="ex", students=["mon2", "both"])
    course.store.calls.admit(ask(cast.session("mon2")))


def test_before_its_opening_a_section_gets_nothing_of_the_lab(course, cast, console, signed_in, tmp_path):
    shutil.copytree(BUILT_IN / "two-clock", tmp_path / "exam")
    exercises.open_exercise(course, lab="exam", id="exam")
    begun = cast.session("thu1", "exam")
    exercises.set_exercise(course, exercise="exam", section="Thu", opens_at=SOON)
    assert refusal_of(work.visible_lab, signed_in("thu1"), "exam") == "exercise_not_open"
    assert refusal_of(cast.session, "thu1", "exam") == "exercise_not_open"
    assert refusal_of(course.store.calls.admit, ask(begun)) == "exercise_closed"
    assert refusal_of(course.store.attempts.submit, "exam", "thu1", b"zip") == "exercise_closed"
    assert work.visible_lab(signed_in("mon1"), "exam").name == "exam"
    browser = Browser(console(labs=tmp_path), cast.student("thu1"))
    assert "opens Wed 01 Mar, 12:00" in browser.get("/work").text
    for path in ("/work/exam", "/work/exam/starter", "/work/exam/live"):
        assert "exercise_not_open" in browser.get(path).text


def test_the_room_follows_the_exercise_that_has_begun(course):
    exercises.open_exercise(course, lab="two-clock", id="next", opens_at=SOON)
    assert board.board(course).exercise.id == "ex"
    exercises.set_exercise(course, exercise="next", section="Mon", opens_at=PAST)
    following = [board.board(course, section=name).exercise.id for name in ("", "Mon", "Thu")]
    assert following == ["next", "next", "ex"]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"section": "Fri", "closes_at": SOON}, "unknown_section"),
        ({"section": "Thu", "opens_at": LATER, "closes_at": SOON}, "invalid_time"),
        ({"section": "Thu", "opens_at": SOON, "closes_at": SOON}, "invalid_time"),
        ({"closes_at": EARLIER}, "invalid_time"),
        ({"section": "Thu", "opens_at": "soon"}, "invalid_time"),
        ({"section": "Thu", "policy": {"live": "all"}}, "invalid_request"),
        ({"section": "Thu", "restart_timer": True}, "invalid_request"),
    ],
)
def test_bad_times_change_nothing(course, cast, given, code):
    time_for(course, "Mon", opens_at=PAST)
    [before] = exercises.list_exercises(course)
    assert refusal_of(exercises.set_exercise, course, exercise="ex", **given) == code
    assert exercises.list_exercises(course) == [before]
    assert cast.events("instructor")[-1]["sections"] == {"Mon": {"opens_at": "2021-03-01T12:00:00.000Z"}}


def test_the_rest_are_paired_within_their_sections_and_a_late_joiner_can_have_one(course):
    roster.add_student(course, id="thu2", name="Di Test", section="thu")
    assert exercises.pair_the_rest(course, exercise="ex") == [["mon1", "mon2"], ["thu1", "thu2"]]


@pytest.mark.parametrize(("wide", "narrow"), [("Mon", "Thu"), ("Thu", "Mon")])
def test_a_pair_or_a_student_of_two_sections_has_the_widest_times_in_either_order(course, wide, narrow):
    def windows(*students):
        return set(course.store.windows.of(course.store.exercises.get("ex"), students).values())

    time_for(course, wide, opens_at=EARLIER, closes_at=LATER)
    time_for(course, narrow, opens_at=PAST, closes_at=SOON)
    widest = {course.store.exercises.get("ex").sections[wide]}
    exercises.pair(course, exercise="ex", students=["mon1", "thu1"])
    assert windows("both") == windows("mon1", "thu1") == widest
