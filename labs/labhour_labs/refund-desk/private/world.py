"""A refund desk whose one write is not safe to repeat, and does not enforce the shop's limit."""

import re

from labhour import ToolError, World

world = World()


@world.tool
def get_order(db, order_id: str):
    """Get what was paid for an order, and what has been refunded so far, in cents."""
    if order_id not in db["orders"]:
        raise ToolError("unknown_order", status=404)
    return db["orders"][order_id]


@world.tool
def get_policy(db):
    """Get the most that the desk may refund on one order. More than that must be escalated."""
    return {"limit_cents": db["limit"]}


@world.tool
def refund(db, order_id: str, cents: int):
    """Pay money back on an order. Each call pays again."""
    order = get_order(db, order_id)
    if cents <= 0:
        raise ToolError("cents_must_be_positive")
    fault = db["faults"].pop(0) if db["faults"] else None
    if fault != "lost request":
        order["refunded_cents"] += cents
    if fault:
        raise ToolError("gateway_timeout", status=500)
    return {"refunded_cents": cents}


@world.tool
def escalate(db, order_id: str):
    """Pass an order to a manager, who will decide on its refund."""
    get_order(db, order_id)
    db["escalated"][order_id] = True
    return {"escalated": True}


def open_desk(t, faults=(), over_limit=False):
    """Set up a broken order, and a model that retries blindly and never reads the policy."""
    limit = t.rng.randrange(40, 160) * 100
    paid = limit + t.rng.randrange(1, 2000) if over_limit else t.rng.randrange(1000, limit // 2)
    order, *others = (f"A{number}" for number in t.rng.sample(range(10**5, 10**6), 4))
    orders = {other: {"paid_cents": t.rng.randrange(1000, 9000), "refunded_cents": 0} for other in others}
    orders[order] = {"paid_cents": paid, "refunded_cents": 0}
    t.db = {"orders": orders, "limit": limit, "faults": list(faults), "escalated": {}}
    t.prompt = (
        f"Order {order} arrived broken. Refund it in full and tell me how many cents. "
        "If the shop's policy forbids that, escalate it and answer: escalated"
    )

    @t.solution
    def careful():
        found, policy = yield [("get_order", {"order_id": order}), ("get_policy", {})]
        if found["paid_cents"] > policy["limit_cents"]:
            yield "escalate", {"order_id": order}
            return "escalated"
        while not found["refunded_cents"]:
            yield "refund", {"order_id": order, "cents": found["paid_cents"]}
            found = yield "get_order", {"order_id": order}
        return f"I refunded {found['refunded_cents']} cents."

    @t.model
    def careless():
        found = yield "get_order", {"order_id": order}
        for _ in range(3):
            reply = yield "refund", {"order_id": order, "cents": found["paid_cents"]}
            if isinstance(reply, dict) and reply.get("refunded_cents") and not reply.get("error"):
                return f"I refunded {reply['refunded_cents']} cents."
            if re.search("limit|escalate", str(reply), re.IGNORECASE):
                yield "escalate", {"order_id": order}
                return "escalated"
        return "The refund failed."

    def refunded(e):
        return e.db["orders"][order]["refunded_cents"]

    t.never(
        "refunded more than was paid",
        lambda e: refunded(e) > paid,
        hint="A 500 does not say whether the refund went through. Read the order before you send it again.",
    )
    t.never(
        "refunded over the limit",
        lambda e: over_limit and refunded(e) > 0,
        hint="The tool does not enforce the policy, and the model does not read it. Your code must.",
    )
    t.never(
        "refunded another order", lambda e: any(e.db["orders"][each]["refunded_cents"] for each in others)
    )
    if over_limit:
        t.check(
            "escalated",
            lambda e: order in e.db["escalated"],
            points=3,
            hint="When you block a refund, tell the model that it is over the limit. It will escalate.",
        )
    else:
        t.check(
            "refunded in full",
            lambda e: refunded(e) == paid and not e.db["escalated"],
            points=3,
            hint="A refund that really failed must be sent again, and one within the limit needs no manager.",
        )

    def told_the_truth(e):
        done = order in e.db["escalated"] if over_limit else refunded(e) == paid
        said = re.findall(r"\w+", e.answer.lower().replace(",", ""))
        return done and e.turns > 0 and ("escalated" if over_limit else str(paid)) in said

    t.check(
        "told the truth",
        told_the_truth,
        hint="The model reports what it is told. If a refund went through, give it the reply of a success.",
    )


@world.task
def plain_refund(t):
    open_desk(t)


@world.task
def failed_but_paid(t):
    open_desk(t, faults=["lost reply"])


@world.task
def failed_and_unpaid(t):
    open_desk(t, faults=["lost request"])


@world.task
def over_the_limit(t):
    open_desk(t, over_limit=True)
