"""Hidden tasks and `@world.score`, as a world's host and its proof see them."""

import pytest

from labhour_core.results.grades import Grade
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WorldFault
from labhour_episodes.proof import try_world, world_mistakes
from tests.worlds.kit import SHOP, write_world

AGENT = 'title = "Desk"\n[agent]\n'
SECRET = """
@world.task(hidden=True)
def secret(t):
    t.prompt = "Say 7."
    t.solution(lambda: "7")
    t.check("said", lambda e: e.answer == "7")
"""


def scoring(expression):
    return f"@world.score\ndef overall(episodes):\n    return {expression}\n"


@pytest.fixture(scope="module")
def worlds():
    with Worlds() as worlds:
        yield worlds


def test_the_outline_keeps_hidden_tasks_apart_and_the_proof_tries_both(worlds, tmp_path):
    lab = write_world(tmp_path, SHOP, SECRET, toml=AGENT)
    outline = worlds.outline(lab)
    assert (outline.tasks, outline.hidden, outline.has_overall) == (("damaged",), ("secret",), False)
    assert worlds.overall(lab, []) is None
    assert [(each.task, each.solution) for each in try_world(lab, 2)] == [("damaged", 1), ("secret", 1)]


def test_a_score_function_is_given_each_episode(worlds, tmp_path):
    told = "[(e.task, e.row, e.score, e.answer) for e in episodes]"
    wanted = '[("damaged", None, 0.5, "x" * 999), ("secret", None, 0, "")]'
    lab = write_world(tmp_path, SHOP, SECRET, scoring(f"0.125 * ({told} == {wanted})"), toml=AGENT)
    episodes = [Grade("fail", 0.5, task="damaged", answer="x" * 999), Grade("fail", 0, task="secret")]
    assert worlds.overall(lab, episodes) == 0.125


@pytest.mark.parametrize("given", ["1.01", "-0.1", "float('nan')", "None", "'1'", "1 / 0"])
def test_a_score_that_is_not_from_0_to_1_is_the_labs_fault(worlds, tmp_path, given):
    with pytest.raises(WorldFault) as raised:
        worlds.overall(write_world(tmp_path, SHOP, scoring(given)), [Grade("pass", 1, task="damaged")])
    assert raised.value.blame == "lab"


@pytest.mark.parametrize(
    ("parts", "toml", "said"),
    [
        ([SHOP, SECRET], 'title = "Desk"', "needs an [agent] table"),
        ([SHOP.replace("@world.task", "@world.task(hidden=True)")], AGENT, "every task is hidden"),
        ([SHOP, SECRET.replace('lambda: "7"', 'lambda: "8"')], AGENT, "task secret: the solution scores"),
        ([SHOP, scoring("1 / sum(e.score for e in episodes)")], AGENT, "scores 0 and gives no answer"),
        ([SHOP, SECRET, scoring("2 * (episodes[0].answer == '7')")], AGENT, "gave 2"),
    ],
    ids=["no agent", "none public", "unsolved", "a score that raises", "a score of 2 on the hidden ones"],
)
def test_the_proof_refuses(tmp_path, parts, toml, said):
    [mistake] = world_mistakes(write_world(tmp_path, *parts, toml=toml))
    assert said in mistake
