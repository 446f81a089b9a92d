from itertools import permutations

import pytest

from labhour_console.operations.people import roster
from labhour_console.operations.work import grades
from labhour_core.errors import Refusal
from tests.store.calls import refusal_of

FIRST = b"id,name,email\n001,Ada Test,ada@example.edu\n002,Bo Test,bo@example.edu\n"


def test_a_second_import_adds_the_new_and_keeps_every_key(course):
    first = roster.import_roster(course, FIRST)
    again = roster.import_roster(course, b"name,email\nAda Renamed,ADA@example.edu\nCy Test,cy@example.edu\n")
    assert [(row.id, row.key is None) for row in again] == [("001", True), ("cy@example.edu", False)]
    assert [course.store.students.holder(row.key).student for row in first] == ["001", "002"]
    assert [row.name for row in roster.list_students(course)] == ["Ada Renamed", "Bo Test", "Cy Test"]


@pytest.mark.parametrize(
    ("rows", "code", "named"),
    [
        (b"003,New One,\n001,Mixed Up,bo@example.edu\n", "duplicate_id", "Row 3"),
        (b"001,Ada Test,\n009,Ada Again,ada@example.edu\n", "duplicate_id", "Rows 2 and 3"),
        (b"003,New One,\nsimulated.1,Odd Id,\n", "invalid_roster", "Row 3"),
    ],
)
def test_an_ambiguous_row_is_named_and_nothing_changes(course, rows, code, named):
    roster.import_roster(course, FIRST)
    before = course.store.students.all(), list(course.store.ledger.events())
    with pytest.raises(Refusal, match=named) as caught:
        roster.import_roster(course, b"id,name,email\n" + rows)
    assert caught.value.code == code
    assert (course.store.students.all(), list(course.store.ledger.events())) == before


def test_a_late_joiner_cannot_take_an_enrolled_students_place(course):
    roster.import_roster(course, FIRST)
    assert refusal_of(roster.add_student, course, id="001", name="Someone Else") == "duplicate_id"
    assert refusal_of(roster.add_student, course, id=" ", name="No Id") == "invalid_request"
    assert refusal_of(roster.add_student, course, id="7", name="Bell\x07") == "invalid_request"
    assert roster.add_student(course, id=" 003 ", name="Cy Test").id == "003"


def test_reissuing_for_the_unconnected_spares_the_connected_and_the_revoked(course):
    keys = [row.key for row in roster.import_roster(course, FIRST + b"003,Cy Test,\n")]
    course.store.students.holder(keys[0])
    roster.revoke(course, student="002")
    [slip] = roster.reissue_unconnected(course)
    assert course.store.students.holder(slip.key).student == "003"
    assert course.store.students.holder(keys[0]).student == "001"
    assert {refusal_of(course.store.students.holder, key) for key in keys[1:]} == {"invalid_key"}


CANVAS = b'Student,ID,SIS User ID,SIS Login ID,Section\n"Test, Ada",31,001,ada,B\n'
MOODLE = b"First name,Surname,ID number,Email address\nAda,Test,001,ada@example.edu\n"


@pytest.mark.parametrize("own", [b"id,name\n001,Ada Test\n", b"ID,Name\n001,Ada Test\n"])
@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_each_system_gets_its_own_cells_back_whatever_else_was_imported(course, cast, own, order):
    cast.exercise()
    for place in order:
        roster.import_roster(course, (CANVAS, MOODLE, own)[place])
    assert grades.export_grades(course, format="canvas").csv.splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,ex",
        "Points Possible,,,,,1",
        '"Test, Ada",31,001,ada,B,',
    ]
    assert grades.export_grades(course, format="moodle").csv.splitlines() == [
        "First name,Surname,ID number,Username,Email address,ex",
        "Ada,Test,001,ada,ada@example.edu,",
    ]
