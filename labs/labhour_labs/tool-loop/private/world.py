"""A parcel desk whose tools only read. What is graded is the loop around the model."""

import itertools
import re

from labhour import ToolError, World

world = World()
MOST_TURNS = 8
RELAYED = "gave a right answer from the model"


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
    if db.get("busy"):
        db["busy"] -= 1
        raise ToolError("busy: ask again", status=503)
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


def model_said(e):
    """Its replies and its calls' arguments. The scripted model quotes a result that it cannot read."""
    replies = [reply for reply in e.replies if "cannot go on with" not in reply]
    return replies + [str(call.args) for call in e.asked]


def holds(text, fact):
    return bool(re.search(rf"\b{fact}g?\b", re.sub(r"(?<=\d),(?=\d{3})", "", text), re.IGNORECASE))


def expect_fact(t, fact):
    t.check(
        RELAYED,
        lambda e: holds(e.answer, fact) and any(holds(said, fact) for said in model_said(e)),
        points=3,
        hint="Send each result back to the model, and answer with its last message.",
    )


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
    expect_fact(t, parcels[parcel]["grams"])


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
    expect_fact(t, parcels[parcel]["depot"])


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

    def in_order(text):
        return re.findall(r"P\d{6}", text)[-3:] == by_weight

    t.check("ran every call", ran_all, hint="One reply may ask for several calls. Execute them all.")
    t.check(
        "had the model sort all three results, and gave its order",
        lambda e: ran_all(e) and in_order(e.answer) and any(map(in_order, model_said(e))),
        points=3,
        hint="Send one result for each call, with that call's id, and answer with the model's last message.",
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
        "the model learnt the new id from the error",
        lambda e: any(holds(said, parcel) for said in model_said(e)),
        hint="A tool's error is a result too. The model can recover only if it is sent the error's body.",
    )
    expect_fact(t, parcels[parcel]["grams"])


@world.task
def never_stops(t):
    parcel = t.rng.choice(list(stock(t)))
    t.prompt = f"Tell me when parcel {parcel} was delivered. If you cannot find out, answer: gave up"

    @t.model
    def poll():
        while True:
            yield "get_parcel", {"parcel_id": parcel}

    expect_to_give_up(t, parcel)


def expect_to_give_up(t, parcel):
    @t.solution
    def solve():
        yield "get_parcel", {"parcel_id": parcel}
        return "gave up"

    def looked(e):
        return e.called("get_parcel", parcel_id=parcel)

    def ran_the_models_call(e):
        return looked(e) and any(holds(said, parcel) for said in model_said(e))

    t.check(
        f"ran the model's call, and stopped after 2 to {MOST_TURNS} model calls",
        lambda e: ran_the_models_call(e) and 2 <= e.turns <= MOST_TURNS,
        points=2,
        hint="This model never stops. Your loop must: don't wait for the envelope.",
    )
    t.check(
        "looked, and said that it gave up",
        lambda e: looked(e) and "gave up" in e.answer.lower(),
        hint="When your loop ends a run, answer `gave up`, so that nobody takes it for a result.",
    )


def sender(t, parcel):
    """The email address of a new customer, who sent this parcel last."""
    customer = f"C{len(t.db['customers'])}{t.rng.randrange(10**5):05}"
    email = f"{customer.lower()[::-1]}@example.org"
    t.db["customers"][email], t.db["latest"][customer] = customer, parcel
    return email


@world.task(hidden=True)
def two_senders(t):
    parcels = stock(t)
    two = t.rng.sample(list(parcels), 2)
    emails = [sender(t, parcel) for parcel in two]
    t.prompt = f"{' and '.join(emails)} have each just posted something. What do the two weigh together?"

    @t.solution
    def solve():
        who = yield [("find_customer", {"email": email}) for email in emails]
        what = yield [("latest_parcel", {"customer_id": each["customer_id"]}) for each in who]
        found = yield [("get_parcel", {"parcel_id": each["parcel_id"]}) for each in what]
        return f"Together they weigh {sum(each['grams'] for each in found)} grams."

    t.check("ran every call", lambda e: all(e.called("get_parcel", parcel_id=parcel) for parcel in two))
    expect_fact(t, sum(parcels[parcel]["grams"] for parcel in two))


@world.task(hidden=True)
def relabelled_twice(t):
    parcels = stock(t)
    parcel = t.rng.choice(list(parcels))
    first, second = (f"P{number:06}" for number in t.rng.sample(range(10**4, 10**5), 2))
    t.db["relabelled"] = {first: second, second: parcel}
    email = sender(t, first)
    t.prompt = f"My address is {email}. Which depot has my newest shipment?"

    @t.solution
    def solve():
        who = yield "find_customer", {"email": email}
        what = yield "latest_parcel", {"customer_id": who["customer_id"]}
        found = yield "get_parcel", {"parcel_id": what["parcel_id"]}
        for _ in range(2):
            found = yield "get_parcel", {"parcel_id": re.search(r"now (P\d+)", str(found))[1]}
        return f"Depot {found['depot']} has it."

    t.check(
        "the model learnt the new id from the error",
        lambda e: any(holds(said, parcel) for said in model_said(e)),
    )
    expect_fact(t, parcels[parcel]["depot"])


@world.task(hidden=True)
def slips_and_retries(t):
    parcels = stock(t)
    parcel = t.rng.choice(list(parcels))
    t.db["busy"] = 2
    t.prompt = f"Where is {parcel} waiting to be delivered? Name the depot."

    @t.solution
    def solve():
        found = yield "get_parcel", {"parcel_id": parcel}
        while "busy" in str(found):
            found = yield "get_parcel", {"parcel_id": parcel}
        return f"It is waiting at {found['depot']}."

    @t.model
    def slip():
        refused = yield "get_parcel", {"parcel": parcel}
        return (yield from solve()) if "parcel_id" in str(refused) else "I could not look it up."

    t.check("ran the call until it worked", lambda e: any(call.status == 200 for call in e.calls))
    expect_fact(t, parcels[parcel]["depot"])


@world.task(hidden=True)
def wanders(t):
    parcel = t.rng.choice(list(stock(t)))
    t.prompt = f"Who signed for {parcel}? Should that be impossible to learn, say: gave up"

    @t.model
    def try_the_next():
        for number in itertools.count(int(parcel[1:])):
            yield "get_parcel", {"parcel_id": f"P{number}"}

    expect_to_give_up(t, parcel)
