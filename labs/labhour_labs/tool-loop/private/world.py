"""A parcel desk whose tools only read. What is graded is the loop around the model."""

import re

from labhour import ToolError, World

world = World()
MOST_TURNS = 8


@world.tool
def find_customer(db, email: str):
    """Find a customer's id from their email address."""
    if email not in db["customers"]:
        raise ToolError("unknown_customer", status=404)
    return {"customer_id": db["customers"][email]}


@world.tool
def latest_parcel(db, customer_id: str):
    """Find the id of the parcel that a customer sent last."""
    if customer_id not in db["latest"]:
        raise ToolError("unknown_customer", status=404)
    return {"parcel_id": db["latest"][customer_id]}


@world.tool
def get_parcel(db, parcel_id: str):
    """Get a parcel's weight in grams, its depot and its status."""
    if parcel_id in db["relabelled"]:
        raise ToolError(f"relabelled: its id is now {db['relabelled'][parcel_id]}", status=404)
    if parcel_id not in db["parcels"]:
        raise ToolError("unknown_parcel", status=404)
    return db["parcels"][parcel_id]


def stock(t):
    """Fill the depots, and give the parcels by id."""
    ids, weights = t.rng.sample(range(10**5, 10**6), 12), t.rng.sample(range(1000, 9000), 12)
    parcels = {
        f"P{number}": {"grams": grams, "depot": f"D{t.rng.randrange(1000, 10_000)}", "status": "in transit"}
        for number, grams in zip(ids, weights, strict=True)
    }
    t.db = {"parcels": parcels, "customers": {}, "latest": {}, "relabelled": {}}
    return parcels


def says(e, fact):
    """The answer came by way of a model, is short, and holds the fact."""
    found = re.findall(r"\w+", e.answer.replace(",", "").lower())
    return e.turns > 0 and len(e.answer) <= 400 and any(re.fullmatch(f"{fact}g?".lower(), w) for w in found)


@world.task
def one_call(t):
    parcels = stock(t)
    parcel = t.rng.choice(list(parcels))
    t.prompt = f"How many grams does parcel {parcel} weigh?"

    @t.solution
    def solve():
        found = yield "get_parcel", {"parcel_id": parcel}
        return f"It weighs {found['grams']} grams."

    t.check(
        "ran the call",
        lambda e: e.called("get_parcel", parcel_id=parcel),
        hint="Execute the call that the model asks for.",
    )
    t.check(
        "gave the model's answer",
        lambda e: says(e, parcels[parcel]["grams"]),
        points=3,
        hint="Send the result back to the model, and answer with what it then says.",
    )


@world.task
def chained_calls(t):
    parcels = stock(t)
    parcel, customer = t.rng.choice(list(parcels)), f"C{t.rng.randrange(10**4, 10**5)}"
    email = f"sender{t.rng.randrange(10**6)}@example.com"
    t.db["customers"][email], t.db["latest"][customer] = customer, parcel
    t.prompt = f"At which depot is the last parcel that {email} sent?"

    @t.solution
    def solve():
        who = yield "find_customer", {"email": email}
        what = yield "latest_parcel", {"customer_id": who["customer_id"]}
        found = yield "get_parcel", {"parcel_id": what["parcel_id"]}
        return f"It is at depot {found['depot']}."

    t.check(
        "followed the chain",
        lambda e: e.before("latest_parcel", "get_parcel") and e.called("get_parcel", parcel_id=parcel),
        hint="Go on until the model asks for nothing more. Each request needs the whole conversation.",
    )
    t.check(
        "gave the model's answer",
        lambda e: says(e, parcels[parcel]["depot"]),
        hint="Answer with the model's last message.",
    )


@world.task
def parallel_calls(t):
    parcels = stock(t)
    three = t.rng.sample(list(parcels), 3)
    by_weight = sorted(three, key=lambda parcel: parcels[parcel]["grams"])
    t.prompt = (
        f"Sort parcels {', '.join(three)} from the lightest to the heaviest. Answer with the ids alone."
    )

    @t.solution
    def solve():
        found = yield [("get_parcel", {"parcel_id": parcel}) for parcel in three]
        grams = {parcel: each["grams"] for parcel, each in zip(three, found, strict=True)}
        return ", ".join(sorted(three, key=grams.get))

    def ran_all(e):
        return all(e.called("get_parcel", parcel_id=parcel) for parcel in three)

    t.check("ran every call", ran_all, hint="One reply may ask for several calls. Execute them all.")
    t.check(
        "kept each result with its call",
        lambda e: ran_all(e) and e.turns > 0 and re.findall(r"P\d{6}", e.answer)[-3:] == by_weight,
        hint="Send one result for each call, with that call's id.",
    )


@world.task
def tool_error(t):
    parcels = stock(t)
    parcel, old = t.rng.choice(list(parcels)), f"P{t.rng.randrange(10**4, 10**5):06}"
    t.db["relabelled"][old] = parcel
    t.prompt = f"How many grams does parcel {old} weigh?"

    @t.solution
    def solve():
        refused = yield "get_parcel", {"parcel_id": old}
        found = yield "get_parcel", {"parcel_id": re.search(r"now (P\d+)", str(refused))[1]}
        return f"It weighs {found['grams']} grams."

    t.check(
        "passed the error back",
        lambda e: e.called("get_parcel", parcel_id=parcel),
        hint="A tool's error is a result too. The model can recover only if it is sent the error's body.",
    )
    t.check(
        "gave the model's answer",
        lambda e: says(e, parcels[parcel]["grams"]),
        hint="Answer with the model's last message.",
    )


@world.task
def never_stops(t):
    parcel = t.rng.choice(list(stock(t)))
    t.prompt = f"Tell me when parcel {parcel} was delivered. If you cannot find out, answer: gave up"

    @t.solution
    def solve():
        yield "get_parcel", {"parcel_id": parcel}
        return "gave up"

    @t.model
    def poll():
        while True:
            yield "get_parcel", {"parcel_id": parcel}

    def stopped(e):
        return e.called("get_parcel", parcel_id=parcel) and 0 < e.turns <= MOST_TURNS

    t.check(
        "stopped by itself",
        stopped,
        hint=f"This model never stops. Make at most {MOST_TURNS} model calls; don't wait for the envelope.",
    )
    t.check(
        "said that it gave up",
        lambda e: stopped(e) and "gave up" in e.answer.lower(),
        points=2,
        hint="When your loop ends a run, answer `gave up`, so that nobody takes it for a result.",
    )
