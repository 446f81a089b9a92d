"""An item that is renamed, removed or reweighted after marks were given."""

import json

import pytest

from labhour_console.operations.records import terms
from labhour_console.operations.work import exercises, readiness, rubrics
from labhour_console.wire import to_text
from labhour_store.records import removal
from labhour_store.records.audit import audit
from tests.console.browser import KEY, Browser
from tests.console.marked import MIXED
from tests.store.calls import refusal_of

RENAMED = MIXED.replace('"Limits"', '"Failures"')
HEAVIER = MIXED.replace("points = 15", "points = 30")


@pytest.fixture
def marked(project, tess):
    project.hand_in()
    project.mark_all(by=tess)
    return project


def apply(course, **how):
    return rubrics.apply_rubric(course, exercise="pro", **how)


def test_until_something_is_marked_the_exercise_follows_its_lab(project):
    project.edit(RENAMED.replace("points = 15", "points = 30"))
    project.mark("Failures", 30)
    assert project.store.exercises.get("pro").policy.points == 115


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        (RENAMED, "Limits is gone. Students with a mark for it: 1."),
        (HEAVIER, "Limits goes from 15 to 30 points. Students with a mark for it: 1."),
        (MIXED.replace("= 60", "= 50"), "The automatic score goes from 60 to 50 points"),
        (MIXED[: MIXED.index("[marking]")], "Ablation is gone."),
    ],
)
def test_an_edit_moves_no_grade_and_staff_are_shown_it(marked, course, console, tmp_path, toml, said):
    marked.edit(toml)
    assert said in " ".join(readiness.marking_reminders(course))
    assert said in Browser(console(labs=tmp_path), KEY).get("/exercises/pro/final").text
    assert marked.sheet().grade.points == 85
    assert not apply(course).differs
    assert marked.store.exercises.get("pro").is_held


def test_a_renamed_item_takes_its_marks_and_their_marker_along(marked, course, console, store, tmp_path):
    marked.edit(RENAMED)
    assert refusal_of(apply, course, renames={"Ablation": "Failures"}) == "unknown_item"
    assert refusal_of(apply, course, renames={"Limits": "Flaws"}) == "unknown_item"
    Browser(console(labs=tmp_path), KEY).post(
        "/exercises/pro/final", do="apply_rubric", item="Limits", now="Failures"
    )
    sheet = marked.sheet()
    assert (sheet.grade.points, sheet.items[1].name, sheet.items[1].mark.marker) == (85, "Failures", "tess")
    assert rubrics.rubric_edits(course, exercise="pro").set_aside == {}
    assert audit(store.db, store.ledger).mismatches == []


@pytest.mark.parametrize("back", [{"renames": {"Limits": "Failures"}}, {}])
def test_the_marks_of_an_item_that_is_gone_are_kept_and_can_come_back(marked, course, back):
    marked.edit(RENAMED)
    assert (apply(course).set_aside, marked.grade().points) == ({"Limits": 1}, None)
    marked.edit(RENAMED if back else MIXED)
    assert (apply(course, **back).set_aside, marked.grade().points) == ({}, 85)


@pytest.mark.parametrize(("how", "points"), [("propose", None), ("keep", 85), ("scale", 95)])
def test_a_reweighted_mark_is_scaled_only_when_that_is_asked_for(marked, course, how, points):
    marked.edit(HEAVIER)
    apply(course, reweighted=how)
    assert (marked.grade().points, marked.store.exercises.get("pro").policy.points) == (points, 115)
    assert ("wait to be confirmed: 1" in " ".join(readiness.marking_reminders(course))) == (points is None)


def test_a_mark_above_the_new_weight_is_not_kept_and_points_that_were_set_stay(marked, course):
    exercises.set_exercise(course, exercise="pro", policy={"points": 20})
    marked.edit(MIXED.replace("points = 15", "points = 5"))
    apply(course, reweighted="keep")
    assert [one.doubt for one in marked.sheet().items] == [None, "reweighted"]
    assert marked.store.exercises.get("pro").policy.points == 20


@pytest.mark.parametrize("toml", [MIXED, RENAMED])
def test_the_course_file_carries_the_rubric_and_no_mark(marked, course, store, toml):
    before, plan = store.exercises.get("pro").rubric, to_text(terms.export_course(course))
    assert "tess" not in plan
    removal.purge(store)
    marked.edit(toml)
    warnings = terms.import_course(course, plan=json.loads(plan)).warnings
    edits = rubrics.rubric_edits(course, exercise="pro")
    assert edits.marking == before
    assert edits.differs == ("keep the file's rubric" in " ".join(warnings)) == (toml == RENAMED)
