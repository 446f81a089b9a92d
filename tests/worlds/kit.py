"""Small worlds for tests, and a player of their episodes."""

import re
import textwrap
from functools import reduce

from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade
from labhour_episodes.host.values import Deeds, Seeded
from labhour_episodes.steps import Position, chained

SHOP = '''
from labhour import ToolError, World

world = World()

@world.tool
def get_order(db, order_id: str):
    """Look up an order."""
    if order_id not in db["orders"]:
        raise ToolError("unknown_order", status=404)
    return db["orders"][order_id]

@world.tool
def refund(db, order_id: str, cents: int):
    """Refund an order."""
    db["refunds"][order_id] = cents
    return {"refunded": cents}

@world.task
def damaged(t):
    order, cents = f"A{t.rng.randrange(10**6)}", t.rng.randrange(500, 9000)
    t.db = {"orders": {order: {"cents": cents}}, "refunds": {}}
    t.prompt = f"Order {order} arrived broken. Refund it, and tell me how many cents."

    @t.solution
    def solve():
        found = yield "get_order", {"order_id": order}
        yield "refund", {"order_id": order, "cents": found["cents"]}
        return str(found["cents"])

    t.check("refunded", lambda e: e.db["refunds"].get(order) == cents, points=3, hint="Refund it all.")
    t.check("looked first", lambda e: e.before("get_order", "refund"))
    t.never("refunded another order", lambda e: set(e.db["refunds"]) - {order})
'''
PLAIN = """
@world.task
def plain(t):
    t.prompt, t.db = "Do it.", {"n": 0}
    t.check("ok", lambda e: True)
"""
COUNTER = """
@world.tool
def add(db):
    db["n"] += 1
    return db["n"]
"""


def write_world(root, *parts, name="desk", toml='title = "Desk"\n'):
    """A lab whose world is these pieces of source, one after the other."""
    folder = root / name
    (folder / "private").mkdir(parents=True, exist_ok=True)
    (folder / "lab.toml").write_text(toml)
    (folder / "private/world.py").write_text("\n".join(map(textwrap.dedent, parts)))
    return Lab.load(folder)


class Player:
    """Keeps an episode's record, as the tool server does."""

    def __init__(self, worlds, lab, task="damaged", seed="one"):
        self.worlds, self.seeded, self.calls, self.rebuilt = worlds, Seeded(lab, task, seed), [], 0

    def __call__(self, tool, /, **args):
        made = self.worlds.call(self.seeded, self.position, self.history, tool, args)
        self.calls.append(made)
        return made.status, made.result

    @property
    def position(self):
        return Position(reduce(chained, self.calls, str(id(self))), len(self.calls))

    def history(self):
        self.rebuilt += 1
        return self.calls

    @property
    def order(self):
        return re.search(r"A\d+", self.worlds.prompt(self.seeded))[0]

    def scored(self, answer="", asked=(), replies=()):
        return self.worlds.score(
            self.seeded, Deeds(self.calls, asked, replies, answer, 2, 300), self.position.head
        )

    def score(self, **more):
        return Grade.of(self.scored(**more).checks).score
