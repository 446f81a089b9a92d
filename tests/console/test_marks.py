"""Comments, and marks from a spreadsheet."""

import pytest

from labhour_console.operations.people import roster
from labhour_console.operations.work import grades, marking
from labhour_console.operations.work import submissions as work
from labhour_core.errors import Refusal
from tests.console.browser import Browser
from tests.console.marked import workbook
from tests.store.calls import refusal_of

CLEAN = 'id,exercise,score,comment\n001,ex,0.75,"Très bien, merci"\n002,ex,,See me\n'
MEANT = {"001": (0.75, "Très bien, merci"), "002": (None, "See me")}


@pytest.fixture(autouse=True)
def enrolled(course, cast):
    cast.exercise(points=20)
    roster.import_roster(course, b"id,name,email\n001,Ada Test,ada@example.edu\n002,Bo Test,bo@example.edu\n")


def marks(course):
    return {
        one.id: (one.cells["ex"].score, one.cells["ex"].comment) for one in grades.grades(course).students
    }


def test_a_comment_is_for_its_student_alone_and_stays_text(course, cast, console, signed_in):
    browser = Browser(console(), cast.student())
    cast.student("partner")
    course.store.exercises.form_teams("ex", [["student", "partner"]], "")
    marking.comment(course, exercise="ex", student="student", text=" <b>Two</b>\r\nlines ")
    seen = [
        work.status(signed_in(one), "localhost").exercises[0].grade.comment for one in ("student", "partner")
    ]
    assert seen == ["<b>Two</b>\nlines", None]
    assert "&lt;b&gt;Two&lt;/b&gt;\nlines" in browser.get("/work/ex").text
    assert (
        refusal_of(marking.comment, course, exercise="ex", student="student", text="x" * 4001)
        == "invalid_request"
    )
    marking.comment(course, exercise="ex", student="student", text="")
    assert marks(course)["student"] == (None, None)


@pytest.mark.parametrize(
    "file",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16"),
        "Week 3;;\n\nE-mail;Points;Feedback\n"
        "ADA@example.edu;1,5E+01;Très bien, merci\nbo@example.edu;;See me\n;;\n".encode(),
        "Name\tStudent ID\tScore\tComment\n"
        "Ada\t001\t75 %\tTrès bien, merci\nBo\t002\t\tSee me\nCy\t003\t\t\n".encode(),
        workbook(["id", "score", "comment"], ["001", 0.75, "Très bien, merci"], ["002", None, "See me"]),
    ],
    ids=["clean", "Excel's UTF-8", "Windows", "UTF-16", "semicolons", "tabs", "workbook"],
)
def test_a_file_as_people_save_it_gives_the_same_marks(course, cast, file):
    preview = marking.import_marks(course, file, exercise="ex", reason="oral exam", dry_run=True)
    assert (len(preview.overrides), len(preview.comments), preview.saved) == (1, 2, False)
    assert set(marks(course).values()) == {(None, None)}
    assert marking.import_marks(course, file, exercise="ex", reason="oral exam").saved
    assert marks(course) == MEANT
    assert cast.events("instructor")[-3]["reason"] == "oral exam"


def test_an_empty_cell_changes_nothing_and_none_removes(course):
    marking.import_marks(course, CLEAN.encode(), reason="why")
    marking.import_marks(
        course, b"id,exercise,points,comment,reason\n001,ex,None,,undo\n002,ex,20,none,full\n"
    )
    assert marks(course) == {"001": (None, "Très bien, merci"), "002": (1, None)}


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ("002,ex,15,,why", "Row 3: '15' is not a number from 0 to 1.*name the column points"),
        ("002,ex,-0.1,,why", "Row 3: '-0.1' is not"),
        ("002,ex,nan,,why", "Row 3: 'nan' is not"),
        ("002,ex,101%,,why", "Row 3: '101%' is not"),
        ("002,ex,0,5,Fine,why", "Row 3: it has more cells"),
        ("002,ex,1,,", "Row 3: an override needs a reason"),
        ("002,ex,1,," + "x" * 501, "Row 3: an override needs a reason, of up to 500"),
        ("002,ex,," + "x" * 4001, "Row 3: a comment is at most 4000"),
        ("2,ex,1,,why", "Row 3: none of your students.*leading zeros"),
        (",ex,1,,why", "Row 3: none of your students"),
        ("002,xe,1,,why", "Row 3: no exercise has the id 'xe'"),
        ("002,,1,,why", "Row 3: it names no exercise"),
        ("ada@example.edu,ex,1,,why", "Row 3: row 2 is for 001 in ex too"),
        ('002,ex,1,"Unclosed,why', "Row 3 has a stray or unclosed quotation mark"),
        ("9,ex,1,,why\n" * 12, "Row 12: .* And 2 more"),
        ("002,ex\n" * 5000, "more than 5000 rows"),
    ],
    ids=lambda text: text[:20],
)
def test_one_bad_row_is_named_and_nothing_is_saved(course, last, said):
    with pytest.raises(Refusal, match=said):
        marking.import_marks(course, f"id,exercise,score,comment,reason\n001,ex,1,Fine,why\n{last}".encode())
    assert set(marks(course).values()) == {(None, None)}


@pytest.mark.parametrize(
    ("file", "said"),
    [
        (b"", "needs a column named id"),
        (b"name,score\nAda Test,1", "needs a column named id"),
        (b"id,score\n001,\n", "no score and no comment"),
        (b"id,comment,feedback\n001,a,b", "Two columns mean comment"),
        (b"id,score,points\n001,1,20", "both a score and points"),
        (b"id,points\n001,21", "from 0 to 20"),
        (b"id,exercise,points\n001,large,1.000", "thousands or for decimals"),
        (b"PK\x03\x04", "The file is not a readable workbook"),
    ],
)
def test_a_file_that_cannot_be_marks_says_why(course, cast, file, said):
    cast.exercise("large", points=2000)
    with pytest.raises(Refusal, match=said) as caught:
        marking.import_marks(course, file, exercise="ex", reason="why")
    assert caught.value.code == "invalid_marks"


@pytest.mark.parametrize(
    ("file", "column"),
    [
        (b"id,grade,comment\n001,8,Well tested", "The column 'grade'"),
        (b"id,grade\n001,8", "The column 'grade'"),
        (b"id,Mark,comment\n001,A-,Well tested", "The column 'Mark'"),
        (b"id,Year,Points (of 20),comment\n001,2,8,Well tested", "The column 'Points \\(of 20\\)'"),
        (b"id;ex;comment\n001;7,5;Well tested\n002;absent;", "The column 'ex'"),
        (b"id,oral,score,comment\n001,8/10,,Well tested", "The column 'oral'"),
        (b"id,,comment\n001,8,Well tested", "Column 2"),
        (workbook(["id", "Grade", "comment"], ["001", 8, "Well tested"]), "The column 'Grade'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_marks_under_another_name_are_asked_about_and_never_dropped(course, file, column):
    with pytest.raises(Refusal, match=f"{column}.* points, or a score"):
        marking.import_marks(course, file, exercise="ex", reason="why")
    assert set(marks(course).values()) == {(None, None)}


def test_other_columns_may_stand_beside_marks_or_comments(course):
    marking.import_marks(course, b"id,q1,q2,grade,points\n001,5,10,B,15", exercise="ex", reason="why")
    marking.import_marks(course, b"id,name,section,marked by,comment\n002,Bo,2,Al,See me", exercise="ex")
    assert marks(course) == {"001": (0.75, None), "002": (None, "See me")}
