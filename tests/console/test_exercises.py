import shutil
from zoneinfo import ZoneInfo

import pytest

from labhour_console import times
from labhour_console.auth import principal_of_key
from labhour_console.operations.records import ledger as records
from labhour_console.operations.room import board, rescue
from labhour_console.operations.work import exercises
from labhour_console.operations.work import submissions as work
from labhour_core.labs.catalog import BUILT_IN, Catalog
from tests.store.calls import ask, call, refusal_of


def own_lab(course, name, old="", new=""):
    file = shutil.copytree(BUILT_IN / "two-clock", course.settings.labs / name) / "lab.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_all_built_in_labs_can_be_open_at_once(course):
    names = Catalog().names()
    for name in names:
        exercises.open_exercise(course, lab=name, id=name)
    assert course.store.exercises.open_labs() == names


def test_two_open_labs_may_not_give_one_route_different_meanings(course):
    own_lab(course, "other-stock", "qty = 12", "qty = 13")
    exercises.open_exercise(course, lab="two-clock", id="a")
    assert refusal_of(exercises.open_exercise, course, lab="other-stock", id="b") == "route_conflict"
    exercises.close_exercise(course, exercise="a")
    exercises.open_exercise(course, lab="other-stock", id="b")


def test_a_lab_with_a_mistake_is_not_opened(course):
    own_lab(course, "broken", 'gate = "ledger"', 'gate = "legder"')
    assert refusal_of(exercises.open_exercise, course, lab="broken", id="b") == "invalid_lab"


def test_students_see_an_instructors_lab_only_once_it_is_opened(course, cast):
    own_lab(course, "next-week")
    student = course.seen_by(principal_of_key(course, cast.student()))
    assert refusal_of(work.visible_lab, student, "next-week") == "unknown_lab"
    exercises.open_exercise(course, lab="next-week", id="b")
    assert work.visible_lab(student, "next-week").name == "next-week"


def test_a_policy_is_overridden_key_by_key_and_survives_closing(course):
    exercises.open_exercise(course, lab="session-envelope", id="a", policy={"bands": {"max_turns": [2, 3]}})
    exercises.set_exercise(course, exercise="a", policy={"allowance": {"turns": 1}})
    exercises.close_exercise(course, exercise="a")
    policy = exercises.open_exercise(course, lab="session-envelope", id="a").policy
    assert (policy.allowance.turns, policy.allowance.tokens) == (1, 4000)
    assert (policy.bands.max_turns, policy.bands.timeout_seconds) == ((2, 3), (5, 30))


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"id": "a"}, "exercise_exists"),
        ({"id": "a", "lab": "dual-run"}, "exercise_exists"),
        ({"id": "a:b"}, "invalid_exercise_id"),
        ({"id": "b\n"}, "invalid_exercise_id"),
        ({"id": "simulated.b"}, "invalid_exercise_id"),
        ({"lab": "../two-clock"}, "unknown_lab"),
        ({"policy": {"lvie": "all"}}, "invalid_policy"),
        ({"policy": {"class_tokens": True}}, "invalid_policy"),
        ({"closes_at": "tomorrow"}, "invalid_time"),
        ({"colour": "red"}, "invalid_request"),
        ({"course": 1}, "invalid_request"),
    ],
)
def test_a_bad_opening_changes_nothing(course, arguments, code):
    exercises.open_exercise(course, lab="two-clock", id="a")
    before = exercises.list_exercises(course)
    assert refusal_of(exercises.open_exercise, course, **{"lab": "two-clock", "id": "b"} | arguments) == code
    assert exercises.list_exercises(course) == before


NEW_YORK, LATE_EVENING = ZoneInfo("America/New_York"), 1_800_070_000_000  # 2027-01-16 03:26 UTC


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("9:05", "2027-01-15T09:05:00-05:00"),
        (" 2027-07-01 14:30 ", "2027-07-01T14:30:00-04:00"),
        ("2027-07-01T14:30Z", "2027-07-01T10:30:00-04:00"),
        ("2027-11-07T01:30-05:00", "2027-11-07T01:30:00-05:00"),
    ],
)
def test_a_time_is_in_the_classs_zone_unless_it_says_otherwise(typed, meant):
    assert times.shown(times.parse(typed, NEW_YORK, LATE_EVENING), NEW_YORK) == meant


@pytest.mark.parametrize(
    "typed", ["2027-11-07 01:30", "2027-03-14 02:30", "2027-03-01", "25:00", "0001-01-01 00:00"]
)
def test_an_ambiguous_time_is_refused(typed):
    assert refusal_of(times.parse, typed, NEW_YORK, LATE_EVENING) == "invalid_time"


def test_a_closing_time_that_has_passed_needs_its_date(course, monkeypatch):
    monkeypatch.setattr(course.store.db, "now", lambda: LATE_EVENING)
    rescue.timezone(course, name=NEW_YORK.key)
    opened = exercises.open_exercise(course, lab="two-clock", id="a", closes_at="22:26")
    assert opened.closes_at == "2027-01-15T22:26:00-05:00"
    for typed in ("11:30", "22:25"):
        assert refusal_of(exercises.set_exercise, course, exercise="a", closes_at=typed) == "invalid_time"
    assert [one.closes_at for one in exercises.list_exercises(course)] == [opened.closes_at]
    meant = exercises.set_exercise(course, exercise="a", closes_at="2027-01-15 11:30")
    assert meant.closes_at == "2027-01-15T11:30:00-05:00"


def test_the_instructor_sets_the_zone(course):
    assert rescue.timezone(course, name="asia/kolkata").timezone == "Asia/Kolkata"
    opened = exercises.open_exercise(course, lab="two-clock", id="a", closes_at="2027-01-01 09:00")
    assert opened.closes_at == "2027-01-01T09:00:00+05:30"
    assert refusal_of(rescue.timezone, course, name="../etc/passwd") == "invalid_time"


def test_pairing_the_rest_keeps_pairs_and_leaves_no_one_out(course, cast):
    cast.exercise()
    for name in "abcdefg":
        cast.student(name)
    exercises.pair(course, exercise="ex", students=["a", "b"])
    exercises.pair(course, exercise="ex", students=["b", "g"])
    assert exercises.pair_the_rest(course, exercise="ex") == [["a", "c"], ["b", "g"], ["d", "e", "f"]]
    assert exercises.pair(course, exercise="ex", students=["c"]) == [["b", "g"], ["d", "e", "f"]]


def test_the_private_view_puts_those_who_need_help_first_and_the_board_names_no_one(course, cast):
    cast.exercise(live="all")
    for name in ("idle-one", "busy-one", "absent-one", "stuck-one"):
        cast.student(name)
    done = cast.session("idle-one")
    call(course.store, done, model="live")
    course.store.sessions.record_tool_call(done.session_id, "t", {}, 200, 3.5)
    course.store.calls.admit(ask(cast.session("busy-one"), "live"))
    refusal_of(cast.session, "stuck-one", "yesterday")
    rows = board.watch(course).students
    assert [(row.id, row.stuck_on, row.in_flight, row.turns_left) for row in rows] == [
        ("stuck-one", ["exercise_id_mismatch"], 0, 60),
        ("absent-one", [], 0, 60),
        ("busy-one", [], 1, 59),
        ("idle-one", [], 0, 59),
    ]
    seen = board.board(course)
    assert (seen.codes, seen.clocks) == ([("exercise_id_mismatch", 1)], [(12.5, 3.5)])
    assert (seen.slots_busy, seen.class_tokens_used) == (1, 150)
    assert "-one" not in str(seen)
    cast.session("stuck-one")
    assert board.watch(course).stuck == 0


def test_a_rescue_needs_a_reason_and_is_logged_with_it(course, cast):
    cast.exercise()
    cast.student()
    assert refusal_of(rescue.pause, course, reason="  ") == "invalid_request"
    rescue.top_up(course, exercise="ex", student="student", turns="5", reason="lost to an outage")
    event = cast.events("instructor")[-1]
    assert (event["action"], event["turns"], event["reason"]) == ("top_up", 5, "lost to an outage")


def test_a_kept_rehearsal_and_the_class_are_counted_apart(course, cast):
    cast.exercise()
    cast.student("absent")
    cast.session("present")
    rehearsal = records.begin_rehearsal(course, students=3, labs=["two-clock"])
    simulated = rehearsal.exercises["two-clock"]
    for one in rehearsal.students[:2]:
        cast.keys[one.id] = one.key
        cast.session(one.id, simulated)
    boards = [board.board(course), board.board(course, exercise=simulated)]
    assert [(seen.connected, seen.enrolled) for seen in boards] == [(1, 2), (2, 3)]


def test_a_class_without_an_upstream_promises_no_live_model(course, cast):
    cast.student()
    assert work.standing(course, cast.exercise(live="all"), "student").live is False
