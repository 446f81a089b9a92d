"""Marks for items in spreadsheets, in and out."""

import csv
import io

import pytest
from openpyxl import load_workbook

from labhour_console.operations.work import exercises, grades, marking
from labhour_core.errors import Refusal
from tests.console.marked import MIXED, workbook

COMMENT = "Two things:\n- seeds\n\n- bars"


@pytest.fixture(autouse=True)
def handed_in(project):
    project.hand_in()
    project.hand_in("other", report="Other.")


def imported(course, file, **more):
    return marking.import_marks(
        course, file.encode() if isinstance(file, str) else file, exercise="pro", **more
    )


@pytest.mark.parametrize(
    "file",
    [
        f'id,Ablation,Limits,Limits comment\nstudent,15,7.5,"{COMMENT}"\n',
        "ID;ablation (25);LIMITS / 15;Total;limits comments\r\n"
        + f'student;One Variable;7,5;22,5;"{COMMENT}"\n'.replace("\n", "\r\n"),
        f'id,name,exercise,pro Ablation,Limits,Limits comment\nstudent,A,pro,60%,7.5,"{COMMENT}"\n'
        "other,B,pro,,,\n",
        workbook(["id", "Ablation", "Limits", "Limits comment"], ["student", 15, 7.5, COMMENT]),
    ],
    ids=["clean", "european", "longer", "xlsx"],
)
def test_a_column_named_for_an_item_gives_its_marks(project, course, file):
    assert (len(imported(course, file, dry_run=True).marks), project.grade().points) == (2, None)
    imported(course, file)
    assert (project.grade().points, project.grade().items[1].comment) == (82.5, COMMENT)
    assert (project.grade().overridden, project.grade("other").unmarked) == (False, 2)


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("id,Ablation,Limts\nstudent,15,7\n", "'Limts' is not named for an item"),
        ("id,Ablation,Limits (10)\nstudent,15,7\n", "'Limits (10)' is not named for an item"),
        ("id,Ablation\nstudent,15\nother,26\n", "Row 3: '26' is not a number from 0 to 25"),
        ("id,Ablation,pro Ablation\nstudent,15,15\n", "Two columns mean"),
        ("id,Ablation\nstudent,15\nstudent,25\n", "row 2 is for the same team"),
        ("id,exercise,Ablation\nstudent,ex,15\n", "ex has no item named 'Ablation'"),
    ],
)
def test_a_file_with_a_fault_saves_nothing(project, course, cast, file, said):
    cast.exercise()
    with pytest.raises(Refusal) as refusal:
        imported(course, file)
    assert said in refusal.value.message
    assert project.store.marks.given("pro") == {}


def test_an_item_that_is_named_as_another_column_is_never_guessed(project, course):
    project.edit(MIXED.replace('"Limits"', '"Points"'))
    with pytest.raises(Refusal, match="name it 'pro Points'"):
        imported(course, "id,Points\nstudent,3\n", reason="Why.")
    assert imported(course, "id,pro Points\nstudent,3\n").marks[0].item == "Points"


def test_partners_rows_must_agree(project, course):
    exercises.pair(course, exercise="pro", students=["student", "other"])
    with pytest.raises(Refusal, match="same team"):
        imported(course, "id,Limits\nstudent,3\nother,4\n")
    assert len(imported(course, "id,Limits\nstudent,3\nother,3\n").marks) == 1


def test_a_file_changes_anothers_mark_only_when_told_to(project, course, tess):
    project.mark("Limits", 10, by=tess)
    with pytest.raises(Refusal, match="tess gave 10 for Limits"):
        imported(course, "id,Limits\nstudent,3\n")
    [change] = imported(course, "id,Limits\nstudent,3\n", replace=True).marks
    assert (change.was, change.was_by, project.sheet().items[1].points) == (10, "tess", 3)


def test_an_export_has_the_items_and_reads_back_as_no_change(project, course, tess):
    project.mark("Ablation", 100 / 7, by=tess, comment=COMMENT)
    project.mark("Limits", 10, by=tess, comment="=1+1")
    text = grades.export_grades(course).csv
    row = next(csv.DictReader(io.StringIO(text)))
    assert [row[one] for one in ("pro", "pro automatic", "pro Limits", "pro Limits comment")] == [
        "84.2857",
        "60",
        "10",
        "'=1+1",
    ]
    assert imported(course, text).marks == []
    details = list(load_workbook(io.BytesIO(grades.export_workbook(course).xlsx))["Details"].values)
    assert dict(zip(*details[:2], strict=True))["pro Ablation comment"] == COMMENT


def test_an_overall_comment_keeps_its_line_breaks(project, course):
    imported(course, f'id,comment\nstudent,"{COMMENT}"\n')
    assert project.grade().comment == COMMENT
