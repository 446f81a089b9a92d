"""Each read-and-write is one transaction. Here another's change is made to fall between the two."""

import shutil

import pytest
from redis.client import Pipeline

from labhour_console.operations.people import roster, staff
from labhour_console.operations.work import exercises
from labhour_core.labs.catalog import BUILT_IN
from tests.store.calls import refusal_of


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs an action just before the next change is sent."""
    waiting, execute = [], Pipeline.execute

    def interrupted(pipeline, *args, **options):
        if pipeline.transaction and waiting:
            waiting.pop()()
        return execute(pipeline, *args, **options)

    monkeypatch.setattr(Pipeline, "execute", interrupted)
    yield waiting.append
    assert not waiting


def test_setting_an_exercise_does_not_undo_its_closing(course, cast, meanwhile):
    cast.exercise()
    meanwhile(lambda: exercises.close_exercise(course, exercise="ex"))
    exercises.set_exercise(course, exercise="ex", policy={"live": "all"})
    found = course.store.exercises.get("ex")
    assert (found.open, found.policy.live) == (False, "all")


def test_closing_an_exercise_does_not_undo_a_setting(course, cast, meanwhile):
    cast.exercise()
    meanwhile(lambda: exercises.set_exercise(course, exercise="ex", policy={"points": 5}))
    assert exercises.close_exercise(course, exercise="ex").policy.points == 5


def test_one_id_is_opened_once(course, meanwhile):
    meanwhile(lambda: exercises.open_exercise(course, lab="dual-run", id="ex"))
    assert refusal_of(exercises.open_exercise, course, lab="two-clock", id="ex") == "exercise_exists"
    assert [one.lab for one in course.store.exercises.all()] == ["dual-run"]


@pytest.mark.parametrize("reopened", [False, True])
def test_two_labs_that_disagree_on_a_route_are_never_both_open(course, meanwhile, tmp_path, reopened):
    file = shutil.copytree(BUILT_IN / "two-clock", tmp_path / "other") / "lab.toml"
    file.write_text(file.read_text().replace("qty = 12", "qty = 13"))
    course.catalog.checked("two-clock")
    if reopened:
        exercises.open_exercise(course, lab="other", id="b")
        exercises.close_exercise(course, exercise="b")
    meanwhile(lambda: exercises.open_exercise(course, lab="other", id="b"))
    assert refusal_of(exercises.open_exercise, course, lab="two-clock", id="a") == "route_conflict"


def test_pairing_the_rest_breaks_no_pair_that_was_just_formed(course, cast, meanwhile):
    cast.exercise()
    for name in "abcd":
        cast.student(name)
    meanwhile(lambda: exercises.pair(course, exercise="ex", students=["a", "d"]))
    assert exercises.pair_the_rest(course, exercise="ex") == [["a", "d"], ["b", "c"]]


@pytest.mark.parametrize("what", ["is revoked", "connects"])
def test_replacing_lost_slips_spares_whoever_has_just_stopped_needing_one(course, cast, meanwhile, what):
    first = cast.student("a")
    cast.student("b")
    revoke, connect = lambda: roster.revoke(course, student="a"), lambda: course.store.students.holder(first)
    meanwhile(revoke if what == "is revoked" else connect)
    assert [slip.id for slip in roster.reissue_unconnected(course)] == ["b"]


def test_changing_a_role_does_not_undo_a_revocation(course, meanwhile):
    staff.add_staff(course, id="tam", name="Tam Test", role="ta")
    meanwhile(lambda: staff.revoke_staff(course, id="tam"))
    assert staff.set_staff(course, id="tam", role="instructor").revoked
