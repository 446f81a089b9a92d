"""Carrying a course into its next term, and the commands and the page for one student's data."""

import io
import json
import zipfile
from datetime import datetime

import pytest

from labhour_console.operations.calls import spend
from labhour_console.operations.records import ledger as records
from labhour_console.operations.records import terms
from labhour_console.operations.room import rescue
from labhour_console.operations.work import exercises
from labhour_core.errors import Refusal
from tests.deploy.classes import Served, open_session

WINTER = {"opens_at": "2041-01-14 14:00", "closes_at": "2041-01-21 23:59"}


@pytest.fixture
def plan(course, cast, sections):
    """Last term's file, and an empty class."""
    rescue.timezone(course, name="Europe/Berlin")
    spend.cap_course(course, dollars=250)
    policy = {"points": 10, "late": {"days": 2}, "allowance": {"dollars": 0.5}}
    exercises.open_exercise(course, lab="two-clock", id="week-1", policy=policy, **WINTER)
    exercises.set_exercise(course, exercise="week-1", section="Thu", closes_at="2041-01-24 12:00")
    exercises.pair(course, exercise="week-1", students=["mon1", "mon2"])
    exercises.extend(course, exercise="week-1", student="thu1", minutes=30)
    exercises.open_exercise(course, lab="tool-receipt", id="week-2")
    exercises.close_exercise(course, exercise="week-2")
    records.begin_rehearsal(course, students=1, labs=["two-clock"])
    text = terms.export_course(course).model_dump_json()
    records.purge(course, confirm="purge")
    assert not [word for word in ("mon1", "mon2", "thu1", "Test", "simulated", "lh_") if word in text]
    return json.loads(text)


def test_exercises_policies_and_dates_come_back_as_they_were(course, plan):
    terms.import_course(course, plan=plan)
    assert json.loads(terms.export_course(course).model_dump_json()) == plan
    first = course.store.exercises.get("week-1")
    assert first.opens_at == datetime.fromisoformat("2041-01-14T14:00+01:00").timestamp() * 1000
    assert (first.policy.points, first.policy.late.days, first.policy.allowance.dollars) == (10, 2, 0.5)
    assert course.store.spending.course().cap_nanodollars == 250 * 10**9
    assert records.audit(course).ok


def test_a_shift_into_summer_keeps_the_time_on_the_clock(course, plan):
    found = terms.import_course(course, plan=plan, shift_days=182)
    first, second = exercises.list_exercises(course)
    assert found.exercises == [first, second]
    assert (first.opens_at, first.closes_at) == ("2041-07-15T14:00:00+02:00", "2041-07-22T23:59:00+02:00")
    assert first.sections["Thu"].closes_at == "2041-07-25T12:00:00+02:00"
    assert (first.open, second.open, second.closes_at) == (True, False, None)
    assert [warning.rpartition(": ")[2] for warning in found.warnings] == ["week-2.", "week-2.", "Thu."]
    assert "students can see them now" in found.warnings[1]


def test_a_dry_run_shows_the_dates_and_changes_nothing(course, plan):
    found = terms.import_course(course, plan=plan, shift_days=7, dry_run=True)
    assert found.exercises[0].opens_at == "2041-01-21T14:00:00+01:00"
    assert not list(course.store.ledger.events())


def test_a_zone_and_a_cap_of_the_new_class_stay(course, plan):
    rescue.timezone(course, name="Asia/Tokyo")
    spend.cap_course(course, dollars=5)
    assert terms.import_course(course, plan=plan).exercises[0].opens_at == "2041-01-14T14:00:00+09:00"
    assert course.store.spending.course().cap_nanodollars == 5 * 10**9


MISTAKES = [
    ({"lab": "no-such-lab"}, "In the exercise week-2: .*no-such-lab"),
    ({"id": "week-1"}, "week-1 twice"),
    ({"id": "a:b"}, "An id is"),
    ({"id": "taken"}, "already has taken"),
    ({"policy": {"piints": 1}}, "piints: unknown key"),
    ({"closes_at": "3/4/2041"}, r"exercises\[1\].closes_at: must be a time"),
    ({"opens_at": "2041-02-02 10:00", "closes_at": "2041-02-01 10:00"}, "close before it opens"),
    ({"student": "x"}, "unknown key"),
]


def test_a_mistake_is_named_and_nothing_is_imported(course, plan, cast):
    cast.exercise("taken")
    first, second = plan["exercises"]
    wrong = [(plan | {"exercises": [first, second | changed]}, words) for changed, words in MISTAKES]
    for given, words in [*wrong, ([], "not a file that"), (plan | {"timezone": "CEST"}, "a time zone")]:
        with pytest.raises(Refusal, match=words):
            terms.import_course(course, plan=given)
    assert len(list(course.store.ledger.events())) == 1


def test_the_commands_carry_a_course_and_hand_over_and_erase_a_student(tmp_path):
    with Served(tmp_path) as stack:
        key = stack.enrol("s1", "s2")["s1"]
        stack.labhour("exercise", "open", "two-clock", "--id", "ex", "--closes-at", "2041-01-21 23:59")
        assert open_session(stack, key, "ex").call(prompt="Mine alone.").ok

        stack.labhour("roster", "export", "s1", "s1.zip")
        with zipfile.ZipFile(tmp_path / "s1.zip") as archive:
            assert json.loads(archive.read("student.json"))["email"] == "s1@example.edu"
        stack.labhour("roster", "erase", "s1", stdin="yes\n", expect=1)
        stack.labhour("roster", "erase", "s1", stdin="erase\n")
        assert '"s1"' not in stack.labhour("ledger").stdout
        stack.labhour("audit")

        stack.labhour("course", "export", "course.json")
        saved = tmp_path / "course.json"
        saved.write_bytes(saved.read_text().replace("\n", "\r\n").encode("utf-16"))
        stack.labhour("purge", "--yes")
        assert "2041-01-28" in stack.labhour("course", "import", saved, "--shift-days", 7).stdout


def test_a_students_page_hands_over_their_data_and_erases_them(instructor, store):
    reply = instructor.post("/student?id=student", do="download_data")
    assert "student.json" in zipfile.ZipFile(io.BytesIO(reply.data)).namelist()
    assert instructor.post("/student?id=student", do="erase", confirm="yes").status_code == 400
    assert instructor.post("/student?id=student", do="erase", confirm="erase").location == "/roster"
    assert store.students.ids() == []
