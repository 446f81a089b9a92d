"""Small worlds for tests."""

import textwrap

from labhour_core.catalog import Lab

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


def write_world(root, *parts, name="desk", toml='title = "Desk"\n'):
    """A lab whose world is these pieces of source, one after the other."""
    folder = root / name
    (folder / "private").mkdir(parents=True, exist_ok=True)
    (folder / "lab.toml").write_text(toml)
    (folder / "private/world.py").write_text("\n".join(map(textwrap.dedent, parts)))
    return Lab.load(folder)
