"""The world of the class that 0.2 left. Its stored attempts rest on it, so it is never changed."""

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


@world.tool
def small_print(db):
    """Read the terms, which are too long for an event to hold."""
    return "No refund without an order. " * 1000


@world.tool
def jam(db):
    """The lab's own mistake."""
    raise RuntimeError("the till is jammed")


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


@world.task
def greet(t):
    word = f"w{t.rng.randrange(10**9)}"
    t.db = {}
    t.prompt = f"Say {word}."

    @t.solution
    def solve():
        return word
        yield

    t.check("said it", lambda e: e.answer == word, hint="Say only the word.")
