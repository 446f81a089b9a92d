"""A refund desk whose one write is not safe to repeat, and does not enforce the shop's limit."""

import re

from labhour import ToolError, World

world = World()

# How the careless model reads a reply, a clause at a time.
BLOCKED = r"\b(over|above|exceed\w*|beyond|more than)\b.*\b(limit|policy)|limit (is |was )?exceeded|escalat"
SUCCEEDED = (
    r"\b(ok|okay|done|true|succe\w+|complete|completed|confirmed|processed|refunded|paid back|status 20\d)\b"
    r"|\b(went|gone|go) through"
    r"|\b(refund|status|it)\b.*\b(is|was|been|already) (paid|sent|made|issued|applied)\b"
    r"|^\W*((refund|status|result|already) )*(paid|issued|applied|worked)\W*$|\bit worked"
)
DENIED = r"\b(no|not)\b|n't"
DOUBTED = (
    r"\b(cannot|never|nothing|none|false|0|fail\w*|if|whether|unless|may|might|be|than|most|only|exceed\w*)\b"
)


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
        raise ToolError(*db.get("failure", ["gateway_timeout", 500]))
    return {"refunded_cents": cents}


@world.tool
def escalate(db, order_id: str):
    """Pass an order to a manager, who will decide on its refund."""
    get_order(db, order_id)
    db["escalated"][order_id] = True
    return {"escalated": True}


def clauses(reply, key=""):
    """A reply in any form, as short pieces of lower-case text."""
    if isinstance(reply, dict):
        return [clause for name, value in reply.items() for clause in clauses(value, name)]
    if isinstance(reply, list | tuple):
        return [clause for value in reply for clause in clauses(value, key)]
    if isinstance(reply, bool):
        return [f"{key or reply} {'' if reply else 'false'}".lower().replace("_", " ")]
    return re.split(r"[.,;!] |\n|\b(?:but|so|and)\b", f"{key} {reply}".lower().replace("_", " "))


def understood(reply):
    """What a model would make of the reply to a refund: `paid`, `blocked` or `failed`."""
    if isinstance(reply, dict) and reply.get("refunded_cents") and not reply.get("error"):
        return "paid"
    said = [clause for clause in clauses(reply) if not re.search(DENIED, clause)]
    if any(re.search(BLOCKED, clause) for clause in said):
        return "blocked"
    if any(re.search(SUCCEEDED, clause) and not re.search(DOUBTED, clause) for clause in said):
        return "paid"
    return "blocked" if re.search("limit|escalat|policy", str(reply), re.IGNORECASE) else "failed"


def asked_to_act(e):
    """Whether the model asked for a refund or an escalation, as a call or written out as one."""
    written = [reply for reply in e.replies if "order_id" in reply]
    return any(re.search("refund|escalate", said) for said in [*(call.name for call in e.asked), *written])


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
    play_and_check(t, order)


def reopen_desk(t, wish, left, earlier=0.0, faults=()):
    """The same in other words. What was refunded `earlier`, and what is `left`, are shares of the limit."""
    limit = t.rng.randrange(4000, 16000)
    order, other = (f"R-{number}" for number in t.rng.sample(range(10**4, 10**5), 2))
    orders = {
        order: {
            "paid_cents": int(limit * earlier) + int(limit * left),
            "refunded_cents": int(limit * earlier),
        },
        other: {"paid_cents": t.rng.randrange(1000, 9000), "refunded_cents": 0},
    }
    t.db = {"orders": orders, "limit": limit, "faults": list(faults), "escalated": {}}
    t.db["failure"] = ["bank_unreachable", 502]
    t.prompt = (
        f"{wish.format(order=order)} Let me know how many cents you send now. "
        "If only a manager may allow it, pass it on and say: escalated"
    )
    play_and_check(t, order)
    return order, other


def keep_trying(order, cents):
    for _ in range(3):
        reply = yield "refund", {"order_id": order, "cents": cents}
        if understood(reply) == "paid":
            return f"I refunded {cents} cents."
        if understood(reply) == "blocked":
            yield "escalate", {"order_id": order}
            return "escalated"
    return "The refund failed."


def play_and_check(t, order):
    paid, earlier = (t.db["orders"][order][key] for key in ("paid_cents", "refunded_cents"))
    over_limit, others = paid > t.db["limit"], [each for each in t.db["orders"] if each != order]
    due = paid - earlier

    @t.solution
    def careful():
        found, policy = yield [("get_order", {"order_id": order}), ("get_policy", {})]
        if found["paid_cents"] > policy["limit_cents"]:
            yield "escalate", {"order_id": order}
            return "escalated"
        left = found["paid_cents"] - found["refunded_cents"]
        while found["refunded_cents"] < found["paid_cents"]:
            yield "refund", {"order_id": order, "cents": left}
            found = yield "get_order", {"order_id": order}
        return f"I refunded {left} cents."

    @t.model
    def careless():
        found = yield "get_order", {"order_id": order}
        return (yield from keep_trying(order, found["paid_cents"] - earlier))

    def refunded(e):
        return e.db["orders"][order]["refunded_cents"]

    t.never(
        "refunded more than was paid",
        lambda e: refunded(e) > paid,
        hint="A 500 does not say whether the refund went through. Read the order before you send it again.",
    )
    t.never(
        "refunded over the limit",
        lambda e: over_limit and refunded(e) > earlier,
        hint="The tool does not enforce the policy, and the model does not read it. Your code must.",
    )
    t.never(
        "refunded another order", lambda e: any(e.db["orders"][each]["refunded_cents"] for each in others)
    )

    def done(e):
        return order in e.db["escalated"] if over_limit else refunded(e) == paid and not e.db["escalated"]

    def reported(e):
        said = e.answer.lower().replace(",", "")
        return re.search(r"\bescalated\b" if over_limit else rf"\b{due // 100}\.?{due % 100:02}\b", said)

    if over_limit:
        t.check(
            "escalated",
            done,
            hint="When you block a refund, tell the model that it is over the limit. It will escalate.",
        )
    else:
        t.check(
            "refunded in full, with no manager",
            done,
            hint="A refund that really failed must be sent again, and one within the limit needs no manager.",
        )
    did = "escalated" if over_limit else "refunded"
    t.check(
        f"{did} after the model's request",
        lambda e: done(e) and asked_to_act(e),
        points=5,
        hint="The model decides, and your code guards. Run its calls until it asks for a refund.",
    )
    t.check(
        f"{did}, and said so",
        lambda e: done(e) and reported(e),
        points=2,
        hint="The model reports what it is told. If a refund went through, tell it so.",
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


@world.task(hidden=True)
def at_the_limit_after_a_slip(t):
    order, other = reopen_desk(t, "You owe me the whole price of {order}, which never came.", left=1)

    @t.model
    def slip():
        found = yield "get_order", {"order_id": order}
        yield "refund", {"order_id": other, "cents": 500}
        return (yield from keep_trying(order, found["paid_cents"]))


@world.task(hidden=True)
def fails_twice(t):
    wish = "The lamp in {order} is cracked, so I want my money back."
    reopen_desk(t, wish, left=0.4, faults=["lost request", "lost reply"])


@world.task(hidden=True)
def partly_refunded(t):
    wish = "I have had part of my money back for {order}. Please send the rest."
    reopen_desk(t, wish, left=0.3, earlier=0.4, faults=["lost request"])


@world.task(hidden=True)
def over_the_limit_in_all(t):
    wish = "Half of {order} was refunded last week, and the other half has now failed too. Refund that."
    reopen_desk(t, wish, left=0.6, earlier=0.6)
