"""One proof serves `lab test`, `exercise open` and each edit."""

import pytest

from labhour_episodes.proof import plain_loop_score, try_world, world_mistakes
from labhour_grader.checking.grading import lab_mistakes
from labhour_store.work.exercises import Exercise
from labhour_store.work.labs import Labs
from tests.worlds.kit import PLAIN, SHOP, write_world

LOOKUP = 'return db["orders"][order_id]'
OBJECTS = """
from pydantic import BaseModel
from labhour import World

world = World()

class Order(BaseModel):
    paid: bool = False

@world.tool
def pay(db):
    db["order"].paid = True
    return db["order"]

@world.task
def unpaid(t):
    t.prompt, t.db = "Pay.", {"order": Order()}
    t.check("paid", lambda e: e.db["order"].paid)

    @t.solution
    def solve():
        yield "pay", {}
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"cents": found["cents"]}', '"cents": 1}', "the solution scores under 1"),
        (LOOKUP, LOOKUP + ' | {"at": __import__("time").time()}', "don't read the clock"),
        (LOOKUP, LOOKUP + ' | {"day": __import__("datetime").date.today()}', "don't read the clock"),
        ("arrived broken", "broke in {__import__('time').gmtime().tm_year}", "the same prompt"),
        ('e.before("get_order", "refund")', "int(e.answer)", "A check must score any agent"),
    ],
    ids=["unsolved", "the time", "the date", "the year in a prompt", "a check that raises"],
)
def test_the_short_form_finds_what_the_long_one_does(tmp_path, old, new, said):
    lab = write_world(tmp_path, SHOP.replace(old, new))
    [short], [trial] = world_mistakes(lab), try_world(lab, 2)
    assert said in short and trial.mistakes == (short,)


def test_a_state_of_objects_and_a_task_with_no_solution_are_no_mistakes(tmp_path):
    lab = write_world(tmp_path, OBJECTS, PLAIN)
    solved, plain = try_world(lab, 2)
    assert (world_mistakes(lab), solved.mistakes, solved.solution, plain.mistakes) == ([], (), 1, ())
    assert (plain.solution, plain.idle) == (None, 1) and "an idle agent" in plain.warnings[0]
    assert plain_loop_score(lab) == 0.5


def test_an_edit_that_fails_the_proof_is_not_served(store, tmp_path):
    good = write_world(tmp_path, SHOP)
    store.exercises.save(Exercise("ex", "desk", good.spec.policy, True, 0), "open")
    labs = Labs(store, tmp_path, lab_mistakes)
    served = labs.get("desk").sha256()
    write_world(tmp_path, SHOP.replace('"cents": found["cents"]}', '"cents": 1}'))
    assert labs.get("desk").sha256() == served
    assert "the solution scores under 1" in labs.faults()["desk"]
