"""The built-in worlds' hidden tasks tell a sound harness from one that was fitted to the practice tasks."""

import json
import shutil

import pytest

from labhour_core.labs.catalog import BUILT_IN, Catalog
from labhour_ops.rehearsal.lesson import plan
from labhour_ops.rehearsal.scenario import scenarios_of
from tests.laptop import course, laptop  # noqa: F401

WORLDS = [name for name in Catalog().names() if Catalog().get(name).is_world]


@pytest.fixture
def run(laptop, tmp_path):  # noqa: F811
    """A laptop runs only public tasks, so it gets a copy of the lab in which the two can be swapped."""

    def run(lab, agent, hidden):
        copy = shutil.copytree(BUILT_IN / lab, tmp_path / "labs" / lab, dirs_exist_ok=True)
        with (copy / "private/world.py").open("a") as world:
            world.write("world.hidden ^= set(world.single)\n" * hidden)
            world.write(
                "world.questions = [q._replace(hidden=not q.hidden) for q in world.questions]\n" * hidden
            )
        student = laptop(LABHOUR_LABS=str(tmp_path / "labs"))
        student.start(lab)
        student.write({"agent.py": (copy / "private" / agent / "agent.py").read_text()})
        return student(f"labhour eval {lab} --offline --json -- python agent.py", expect=None).json

    return run


@pytest.mark.parametrize("lab", WORLDS)
def test_the_reference_loses_nothing_on_the_hidden_tasks(run, lab):
    verdict = run(lab, "reference", hidden=True)
    assert verdict["score"] == 1, json.dumps(verdict, indent=1)
    assert Catalog().get(lab).spec.policy.final is False


@pytest.mark.parametrize("lab", WORLDS)
def test_a_fitted_harness_passes_practice_and_loses_points_when_it_is_graded(run, lab):
    [due] = [each.score for each in scenarios_of(Catalog().get(lab)) if each.program.on_server]
    assert run(lab, "wrong/fitted", hidden=False)["score"] == 1
    assert run(lab, "wrong/fitted", hidden=True)["score"] == pytest.approx(due, abs=0.001)
    assert due < 0.7


def test_open_books_careful_agent_gives_the_wasteful_ones_answers_for_far_less(run):
    careful, wasteful = (
        {each["task"]: each for each in run("open-book", agent, hidden=False)["episodes"]}
        for agent in ("reference", "wrong/wasteful")
    )
    assert {(careful[task]["score"], wasteful[task]["score"]) for task in careful} == {(1, 0.75)}
    assert all(2 * careful[task]["tokens"] < wasteful[task]["tokens"] for task in careful)


def test_a_class_that_cannot_run_agents_rehearses_all_but_the_uploads():
    def played(has_sandbox):
        return [part.scenario.name for part in plan([Catalog().get("open-book")], 60, None, has_sandbox)]

    assert played(True) == [*played(False), "fits the practice tasks"]


@pytest.mark.slow
def test_open_books_leaderboard_has_the_careful_agent_cheaper_and_the_fitted_one_graded_lower(course):  # noqa: F811
    exercise, found = course.open("open-book"), {}
    for agent in ("reference", "wrong/wasteful", "wrong/fitted"):
        student = course.student()
        student.start("open-book", exercise)
        student.write({"agent.py": (BUILT_IN / "open-book/private" / agent / "agent.py").read_text()})
        found[student.id] = student.submit(exercise)["score"]
    board = course.instructor("labhour leaderboard --json", exercise).json
    careful, wasteful, fitted = (next(one for one in board if who in one["name"]) for who in found)
    assert list(found.values()) == pytest.approx([1, 0.75, 0.667], abs=0.001)
    assert (careful["score"], wasteful["score"], fitted["score"]) == (1, 0.75, 1)
    assert fitted["tokens"] < careful["tokens"] < wasteful["tokens"] / 4
