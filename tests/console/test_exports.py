"""The gradebook as files, and as pages of one."""

import io
import re

import pytest
from openpyxl import load_workbook

from labhour import reference
from labhour_console.exports import FORMATS
from labhour_console.operations.people import roster
from labhour_console.operations.work import exercises, grades, marking
from labhour_console.operations.work.browsing import browse
from labhour_store.people.students import Student
from tests.store.calls import refusal_of


@pytest.fixture
def marked(course, cast, hand_in):
    course.store.students.enrol(
        lambda _: [
            Student("student", "Zoë Núñez", "zoe@example.edu"),
            Student("other", "=1+1", sections=("Mon",)),
        ]
    )
    hand_in("pass")
    hand_in("fail", student="other")
    cast.exercise("two")
    marking.override(course, exercise="two", student="other", score=1 / 3, reason="private note")
    marking.comment(course, exercise="two", student="other", text="=Très bien")


def exported(course, layout, **options):
    return grades.export_grades(course, format=layout, **options).csv


def test_each_layout_with_no_option(course, marked):
    assert exported(course, "csv") == (
        "id,name,email,ex,two,ex verdict,ex evidence,ex late,two verdict,two evidence,two late\n"
        "student,Zoë Núñez,zoe@example.edu,1,,pass,self_reported,no,,,\n"
        "other,'=1+1,,0,0.3333,fail,self_reported,no,,,\n"
    )
    assert exported(course, "canvas") == (
        "Student,ID,SIS User ID,SIS Login ID,Section,ex,two\n"
        "Points Possible,,,,,1,1\n"
        "Zoë Núñez,,student,zoe@example.edu,,1,\n"
        "'=1+1,,other,,,0,0.3333\n"
    )
    assert exported(course, "moodle") == (
        "First name,Last name,ID number,Email address,ex,two\nZoë,Núñez,student,zoe@example.edu,100,\n"
    )


@pytest.mark.parametrize(
    ("file", "lines", "left_out"),
    [
        (
            "id,name,email\n1,Al Roy,al@example.edu\n2,Bo Li,",
            ["ID number,Email address", "1,al@example.edu"],
            ["Bo Li (2)"],
        ),
        ("ID number,name,email\n1,Al Roy,al@example.edu\n2,Bo Li,", ["ID number", "1", "2"], []),
        ("login,name,email\nal,Al Roy,al@example.edu\nbo,Bo Li,", ["Username", "al", "bo"], []),
        ("id,name\n1,Al Roy\n2,Bo Li", ["ID number", "1", "2"], []),
        (
            "ID number,name,email\n1,Al Roy,al@example.edu\n,Bo Li,bo@example.edu",
            ["Email address", "al@example.edu", "bo@example.edu"],
            [],
        ),
    ],
)
def test_moodle_can_find_every_row_by_any_column_and_who_is_left_out_is_named(course, file, lines, left_out):
    roster.import_roster(course, file.encode())
    export = grades.export_grades(course, format="moodle")
    assert [line.split(",", 2)[2] for line in export.csv.splitlines()] == lines
    assert export.left_out == left_out


def test_the_page_names_whom_moodles_file_leaves_out(course, instructor):
    assert "leave them out" not in instructor.get("/gradebook").text
    roster.import_roster(course, b"id,name,email\n1,Al Roy,al@example.edu")
    assert re.search(r"leave them out[^<]*<bdi>[^<,]* \(student\)<", instructor.get("/gradebook").text)


@pytest.mark.parametrize("layout", ["csv", "canvas", "moodle"])
def test_points_scale_every_export_and_percent_is_out_of_100(course, marked, layout):
    roster.import_roster(course, b"id,email\nother,other@example.edu")
    exercises.set_exercise(course, exercise="ex", policy={"points": 2.5})
    exercises.set_exercise(course, exercise="two", policy={"points": 30})
    for percent, possible, first, second in [
        (False, "2.5,30", ",2.5,", ",0,10"),
        (True, "100,100", ",100,", ",0,33.3333"),
    ]:
        *headers, zoe, other = exported(course, layout, percent=percent).splitlines()
        assert first in zoe and second in other
        assert layout != "canvas" or headers[1] == f"Points Possible,,,,,{possible}"


def test_the_workbook_keeps_accents_zeros_and_text(course, marked):
    roster.add_student(course, id="007", name="李 Test")
    exercises.set_exercise(course, exercise="two", policy={"points": 30})
    book = load_workbook(io.BytesIO(grades.export_workbook(course).xlsx))
    assert list(book["Grades"].values) == [
        ("id", "name", "email", "sections", "ex", "two", "total"),
        (None, "Points possible", None, None, 1, 30, 31),
        ("student", "Zoë Núñez", "zoe@example.edu", None, 1, None, 1),
        ("other", "=1+1", None, "Mon", 0, 10, 10),
        ("007", "李 Test", None, None, None, None, 0),
    ]
    assert list(book["Comments"].values)[1:] == [("other", "=1+1", "two", "=Très bien")]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not any(cell.data_type == "f" or cell.value == "private note" for cell in cells)


def ids(course, **view):
    return [row.student.id for row in browse(course, **view).book.rows]


def test_the_gradebook_searches_and_sorts_without_case_or_accents(course, cast, sections):
    assert ids(course) == ["mon1", "mon2", "thu1", "both", "none"]
    assert ids(course, sort=":name") == ["thu1", "both", "none", "mon2", "mon1"]
    assert ids(course, sort=":section", descending=True)[:2] == ["thu1", "both"]
    assert ids(course, search="test EMILE") == ["mon2"]
    assert ids(course, search="1", section="Thu") == ["thu1"]
    assert ids(course, search="nobody") == []
    assert refusal_of(browse, course, sort="gone") == "invalid_request"


def test_the_gradebook_sorts_and_sums_over_every_page(course, cast):
    course.store.students.enrol(lambda _: [Student(f"s{number}", "Test") for number in range(130)])
    cast.exercise("a", points=10)
    cast.exercise("b", points=2)
    rows = b"id,exercise,score\ns129,a,0.5\ns129,b,1\ns70,a,0.6\ns3,a,0\n"
    marking.import_marks(course, rows, reason="why")
    assert ids(course, page=3) == ids(course, page=99) == [f"s{number}" for number in range(120, 130)]
    assert ids(course, sort="a", descending=True)[:4] == ["s70", "s129", "s3", "s0"]
    assert ids(course, sort="a")[:4] == ["s3", "s129", "s70", "s0"]
    top = browse(course, sort=":total", descending=True)
    assert [(row.student.id, row.total) for row in top.book.rows[:3]] == [("s129", 7), ("s70", 6), ("s0", 0)]
    assert (len(top.book.rows), top.matching, top.pages, top.summary) == (60, 130, 3, None)
    assert browse(course, exercise="a", page=2).summary.means == {"a": pytest.approx(11 / 3)}
    assert browse(course, search="s7").summary.means == {"a": 6, "b": None}


def test_the_command_and_the_page_offer_every_layout(instructor):
    commands, page = reference.pages()["commands.md"], instructor.get("/gradebook").text
    assert f"labhour grades export [--format {'|'.join(FORMATS)}]" in commands
    assert [name for name in FORMATS if f"format={name}" not in page] == []
