"""Items that staff mark by hand, beside the automatic score."""

import pytest

from labhour_console.operations.work import sheets
from tests.console.marked import Project
from tests.store.calls import refusal_of


@pytest.fixture
def project(course, cast):
    cast.student()
    cast.student("other")
    return Project(course, late={"days": 2, "penalty_per_day": 0.1})


def test_a_grade_is_blank_until_every_item_has_a_mark_and_the_best_automatic_score_counts(project, course):
    project.hand_in(score=0.5)
    latest = project.hand_in(score=0.25, minutes_late=-30)
    project.mark("ablation ", 15)
    assert (project.grade().points, project.grade().unmarked) == (None, 1)
    listed = sheets.teams_to_mark(course, exercise="pro")
    assert [(one.students, one.upload, one.unmarked) for one in listed] == [
        (["student"], latest, ["Limits"]),
        (["other"], None, ["Ablation", "Limits"]),
    ]
    grade = project.mark("Limits", 10).grade
    assert (grade.points, grade.score, grade.counting, grade.held) == (55, 0.55, latest, True)
    assert project.mark("Limits", None).grade.points is None


def test_a_mark_is_refused_if_the_sheet_changed_since_it_was_seen(project):
    project.hand_in()
    seen = project.sheet().items[0].version
    after = project.mark("Ablation", 15, version=seen).items[0].version
    assert refusal_of(project.mark, "Ablation", 25, version=seen) == "mark_changed"
    project.hand_in(minutes_late=-30)
    assert refusal_of(project.mark, "Ablation", 25, version=after) == "mark_changed"
    assert project.sheet().items[0].points == 15
