"""Several models, their prices, and the caps in dollars."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal
from labhour_core.models.offer import LiveModel, Offer, Price, Tier, Usage
from labhour_store import Failure, Settlement
from labhour_store.calls.spending import Bill
from labhour_store.keys import key
from labhour_store.records.audit import audit
from tests.store.calls import ask, call, expire, refusal_of, state

SMALL = Price(input=0.4, output=1.6, cached_input=0.1, cache_write=0.5)
STRONG = Price(input=1000, output=2000, cached_input=1000, cache_write=1000)
VECTORS = Price(input=0.02, output=0, cached_input=0.02, cache_write=0.02)
OFFER = Offer(
    models=(
        LiveModel(name="vectors", upstream="campus", model="v", kind="embeddings", price=VECTORS),
        LiveModel(name="small", upstream="campus", model="s", price=SMALL),
        LiveModel(name="strong", upstream="cloud", model="l", price=STRONG),
        LiveModel(name="donated", upstream="cloud", model="d"),
    ),
    slots={"campus": 1, "cloud": 50},
)
# With `strong`, a prompt of 100 tokens costs $0.10, and 50 of output as much again.
TWENTY_CENTS = Settlement("ok", Usage(100, 50), 1)


def asked(session, model="strong", **more):
    return ask(session, model, offer=OFFER, **more)


def spend(store, session, model="strong", ending=TWENTY_CENTS, **more):
    return call(store, session, model=model, ending=ending, offer=OFFER, **more)


def chosen(store, session, model, **more):
    try:
        admitted = spend(store, session, model, **more)
    except Refusal as refusal:
        return refusal.code
    return admitted.model.name if admitted.model else "fixture"


def cap(store, cast, which, dollars):
    policy = {"allowance": {"allowance": {"dollars": dollars}}, "class": {"class_dollars": dollars}}
    cast.exercise(live="all", bands={"max_in_flight": [1, 50]}, **policy.get(which, {}))
    if which == "course":
        store.spending.cap_course(dollars, "")


CAPS = [
    ("allowance", "allowance_exhausted"),
    ("class", "class_budget_exhausted"),
    ("course", "course_budget_exhausted"),
]


@pytest.mark.parametrize(
    ("policy", "kind", "model", "result"),
    [
        ({}, "chat", "live", "small"),
        ({}, "chat", "gpt-x", "small"),
        ({}, "chat", "strong", "strong"),
        ({}, "chat", "vectors", "model_not_allowed"),
        ({"models": ["strong", "small"]}, "chat", "live", "strong"),
        ({"models": ["gone", "strong"]}, "chat", "gpt-x", "strong"),
        ({"models": ["small"]}, "chat", "strong", "model_not_allowed"),
        ({"models": ["vectors"]}, "chat", "live", "live_not_allowed"),
        ({"live": "off"}, "chat", "small", "fixture"),
        ({"scripted": False}, "chat", "fixture", "scripted_not_allowed"),
        ({"scripted": False, "live": "off"}, "chat", "gpt-x", "live_not_allowed"),
        ({"scripted": False}, "chat", "gpt-x", "small"),
        ({"scripted": False}, "embeddings", "fixture", "fixture"),
        ({}, "embeddings", "text-embedding-3-small", "vectors"),
        ({}, "embeddings", "small", "model_not_allowed"),
        ({"models": ["small"]}, "embeddings", "live", "fixture"),
        ({"models": ["small"]}, "embeddings", "vectors", "model_not_allowed"),
        ({"models": ["small"], "live": "off"}, "embeddings", "vectors", "fixture"),
    ],
)
def test_the_allow_list_picks_the_model_and_never_swaps_one(store, cast, policy, kind, model, result):
    cast.exercise(**{"live": "all"} | policy)
    assert chosen(store, cast.session(), model, kind=kind) == result


def test_a_session_is_told_which_models_it_may_use(store, cast):
    cast.exercise(live="volunteers", models=["strong", "vectors"])
    session = cast.session()
    assert store.calls.models(session.api_key, OFFER) == []
    store.accounts.name_volunteer("ex", "student", True, "")
    assert [model.name for model in store.calls.models(session.api_key, OFFER)] == ["strong", "vectors"]


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        ("small", Usage(1000, 100), 0.00056),
        ("small", Usage(1000, 100, 600, 300), 0.00041),
        ("small", Usage(10, 0, 999, 999), 0.000001),
        ("donated", Usage(1000, 100), None),
        ("fixture", Usage(1000, 100), 0),
    ],
)
def test_a_calls_event_has_its_tokens_by_kind_and_its_dollars(store, cast, agrees, model, usage, dollars):
    cast.exercise(live="all")
    spend(store, cast.session(), model, Settlement("ok", usage, 1))
    [event] = cast.events("call")
    assert (event["input_tokens"], event["output_tokens"], event["cached_tokens"]) == usage[:3]
    assert (event["tokens"], event["dollars"]) == (usage.tokens, dollars)
    assert store.spending.course().nanodollars == round((dollars or 0) * 1e9)
    agrees()


@pytest.mark.parametrize(("which", "code"), CAPS)
def test_a_cap_in_dollars_holds_in_a_race(store, cast, agrees, which, code):
    cap(store, cast, which, 1)
    students = ["student"] if which == "allowance" else [f"s{n}" for n in range(10)]
    limits = {"max_in_flight": 50, "max_turns": 30, "local_token_budget": 9000}
    sessions = [cast.session(students[n % len(students)], **limits) for n in range(10)]
    asks = [asked(sessions[n % 10], max_output=50) for n in range(40)]

    def attempt(one):
        try:
            return store.calls.admit(one).max_output_tokens
        except Refusal as refusal:
            return refusal.code

    with ThreadPoolExecutor(40) as pool:
        assert Counter(pool.map(attempt, asks)) == {50: 5, "budget_reserved": 35}
        agrees()
        list(pool.map(lambda one: store.calls.settle(one.id, TWENTY_CENTS), asks))
    assert store.spending.course().nanodollars == 10**9
    assert refusal_of(spend, store, sessions[0]) == code
    assert spend(store, sessions[0], "fixture").backend == "fixture"
    agrees()


@pytest.mark.parametrize(("which", "code"), CAPS)
def test_the_output_cap_is_what_the_money_left_buys(store, cast, which, code):
    cap(store, cast, which, 0.331)
    session = cast.session()
    assert spend(store, session).max_output_tokens == 115
    assert refusal_of(spend, store, session, min_output=16) == code
    assert store.calls.admit(asked(session, min_output=15)).max_output_tokens == 15


def test_a_prompt_is_reserved_at_the_dearest_price_it_could_have(store, cast):
    cap(store, cast, "class", 0.00005)
    assert refusal_of(spend, store, cast.session(), "small") == "class_budget_exhausted"
    cap(store, cast, "class", 0.0000516)
    assert spend(store, cast.session(), "small").max_output_tokens == 1


def test_the_courses_cap_counts_every_exercise_and_can_be_lifted(store, cast, agrees):
    cap(store, cast, "course", 0.25)
    cast.exercise("next", live="all")
    spend(store, cast.session())
    session = cast.session("other", "next")
    assert refusal_of(spend, store, session) == "course_budget_exhausted"
    store.spending.cap_course(None, "a grant")
    spend(store, session)
    agrees()


def test_a_top_up_in_dollars_lets_a_student_go_on(store, cast, agrees):
    cap(store, cast, "allowance", 0)
    store.accounts.top_up("ex", "student", 0, 0, "lost a run", dollars=0.25)
    spend(store, cast.session())
    assert store.accounts.get("ex", "student").dollars_left(store.exercises.get("ex").policy) == 0.05
    agrees()


@pytest.mark.parametrize("which", ["allowance", "class", "course"])
def test_a_model_that_has_lost_its_price_is_refused_under_a_cap(store, cast, which):
    cap(store, cast, which, 100)
    assert refusal_of(spend, store, cast.session(), "donated") == "model_unpriced"


@pytest.mark.parametrize("capped", [{"class_dollars": 5}, {"allowance": {"dollars": "$0.50"}}])
def test_a_cap_cannot_be_set_over_an_unpriced_model(capped):
    with pytest.raises(Refusal, match="unpriced: donated"):
        Policy().overridden(capped).check_against(OFFER)
    Policy().overridden(capped | {"models": "small, strong"}).check_against(OFFER)
    with pytest.raises(Refusal, match="no model 'smal'"):
        Policy().overridden({"models": ["smal"]}).check_against(OFFER)


@pytest.mark.parametrize("typed", ["", "00", "0,50", "1.000,50", -1, float("nan"), 1e7, True, "five", [5]])
def test_dollars_that_could_mean_two_things_are_refused(typed):
    with pytest.raises(Refusal, match="class_dollars: must be dollars"):
        Policy().overridden({"class_dollars": typed})


def test_an_abandoned_call_costs_the_class_its_reservation_and_the_student_no_dollars(store, cast, agrees):
    cast.exercise(live="all")
    expire(store, store.calls.admit(asked(cast.session(), max_output=50)).id)
    [event] = cast.events("call")
    assert (event["dollars"], event["upper_bound"], event["allowance_dollars"]) == (0.2, True, 0)
    assert (
        store.spending.course().nanodollars == store.spending.exercises(["ex"])["ex"].nanodollars == 2 * 10**8
    )
    assert store.accounts.get("ex", "student").nanodollars == 0
    agrees()


LONG = Tier(above=1000, input=6, output=22.5, cached_input=0.6, cache_write=7.5)
TIERED = Price(input=3, output=15, cached_input=0.3, cache_write=3.75, tiers=(LONG,))
TIERS = Offer(models=(LiveModel(name="m", upstream="u", model="m", price=TIERED),), slots={"u": 1})


@pytest.mark.parametrize(
    ("usage", "millionths"),
    [
        (Usage(1000, 10), 3150),
        (Usage(1001, 10), 6231),
        (Usage(1000, 0, 0, 1000), 3750),
        (Usage(1000, 0, 100, 800, 600), 300 + 30 + 750 + 3600),
        (Usage(2000, 0, 0, 2000, 2000), 24000),
    ],
)
def test_both_lengths_of_write_and_a_long_prompt_have_rates_of_their_own(
    store, cast, agrees, usage, millionths
):
    cast.exercise(live="all")
    call(store, cast.session(), model="m", ending=Settlement("ok", usage, 1), offer=TIERS)
    assert cast.events("call")[0]["dollars"] == millionths / 1e6
    agrees()


@pytest.mark.parametrize(
    ("prompt", "for_an_hour", "millionths"),
    [
        (700, False, 700 * 3.75 + 150),
        (700, True, 700 * 6 + 150),
        (800, False, 800 * 7.5 + 225),
        (800, True, 9825),
    ],
)
def test_a_call_reserves_at_the_highest_rate_that_it_could_be_billed(
    store, cast, prompt, for_an_hour, millionths
):
    """A prompt that is estimated at 800 tokens may have over 1,000."""
    cast.exercise(live="all")
    one = ask(cast.session(local_token_budget=9000), "m", prompt, offer=TIERS, max_output=10)
    store.calls.admit(replace(one, caches_for_an_hour=for_an_hour))
    assert int(store.db.redis.hget(key("course_spend"), "held_nanodollars")) == millionths * 1000


def test_bills_are_by_model_and_keep_what_is_unpriced_apart(store, cast):
    cast.exercise(live="all")
    session = cast.session()
    store.db.redis.hset(key("account", "ex", "student"), "tokens", 70)  # as format 1 left it
    for model in ("strong", "strong", "donated", "fixture"):
        spend(store, session, model)
    assert store.spending.bills("ex", ["student", "other"]) == [
        Bill("ex", "student", "donated", 1, 100, 50, 0, 0, 150),
        Bill("ex", "student", "strong", 2, 200, 100, 0, 400_000_000, 0),
        Bill("ex", "student", "", unpriced_tokens=70),
    ]


@pytest.mark.parametrize(
    ("name", "field"),
    [
        (key("account", "ex", "student"), "nanodollars"),
        (key("account", "ex", "student"), "extra_nanodollars"),
        (key("account", "ex", "student"), "model:strong:nanodollars"),
        (key("attempt_account", "ex", "student"), "nanodollars"),
        (key("spend", "ex"), "held_nanodollars"),
        (key("course_spend"), "nanodollars"),
        (key("course_spend"), "held_nanodollars"),
        (key("course_spend"), "cap_nanodollars"),
    ],
)
def test_audit_notices_money_that_was_tampered_with(store, cast, name, field):
    cap(store, cast, "course", 5)
    spend(store, cast.session())
    store.db.redis.hincrby(name, field, 1)
    assert any(field in one.counter for one in audit(store.db, store.ledger).mismatches)


def test_embeddings_cost_tokens_and_no_turn_and_wait_their_turn(store, cast, agrees):
    cast.exercise(live="all", allowance={"turns": 1})
    session = cast.session(max_turns=1)
    spend(store, session)
    first, second = (asked(session, "live", kind="embeddings") for _ in range(2))
    assert store.calls.admit(first).max_output_tokens == 0
    assert isinstance(store.calls.attempt(second, again=False), float)
    agrees()
    for one in (first, second):
        assert one is first or store.calls.attempt(second, again=True).id == second.id
        store.calls.settle(one.id, Settlement("ok", Usage(500), 1))
    status = store.sessions.status(session.api_key)
    assert (status["turns_used"], status["tokens_used"]) == (1, 1150)
    assert (cast.events("call")[-1]["dollars"], cast.events("call")[-1]["embeddings"]) == (0.00001, True)
    assert refusal_of(spend, store, session, kind="embeddings", model="live", prompt_tokens=851) == (
        "token_budget_exhausted"
    )
    agrees()


def test_a_full_upstream_holds_up_no_other(store, cast, agrees):
    cast.exercise(live="all")
    running, waiting = (asked(cast.session(name), "small") for name in "ab")
    store.calls.admit(running)
    assert isinstance(store.calls.attempt(waiting, again=False), float)
    assert store.calls.admit(asked(cast.session("c"))).t_queue_ms == 0
    assert (store.room.board("ex").slots_busy, store.room.board("ex").queued) == (2, 1)
    agrees()


def test_a_waiter_whose_model_changes_moves_to_the_other_upstream(store, cast, agrees):
    cast.exercise(live="all")
    running, waiting = (asked(cast.session(name), "live") for name in "ab")
    store.calls.admit(running)
    store.calls.attempt(waiting, again=False)
    cast.exercise(live="all", models=["strong"])
    assert store.calls.attempt(waiting, again=True).model.name == "strong"
    assert store.room.board("ex").queued == 0
    agrees()


def test_retry_after_holds_that_upstreams_queue_and_costs_nothing(store, cast, agrees):
    cast.exercise(live="all")
    first, later = (asked(cast.session(name)) for name in "ab")
    store.calls.admit(first)
    store.db.run("defer", {"id": first.id, "ms": 50_000})
    store.db.run("defer", {"id": store.calls.admit(asked(cast.session("c"), "small")).id, "ms": 0})
    assert isinstance(store.calls.attempt(later, again=False), float)
    assert isinstance(store.calls.attempt(first, again=True), float)
    assert (state(store, first.id), list(store.upstreams.holds())) == ("queued", ["cloud"])
    assert store.accounts.get("ex", "a").held_turns == 0
    agrees()
    store.db.redis.zadd(key("holds"), {"cloud": 0})
    assert store.calls.attempt(first, again=True).id == first.id
    assert store.calls.defer(first, 0).t_queue_ms >= 1000
    store.calls.settle(first.id, TWENTY_CENTS)
    assert (len(cast.events("call")), store.accounts.get("ex", "a").turns) == (1, 1)
    agrees()


def test_a_lasting_failure_costs_no_turn_and_is_shown_until_the_model_answers(store, cast, agrees):
    cast.exercise(live="all")
    session = cast.session()
    failure = Failure(429, "insufficient_quota", lasting=True)
    spend(store, session, ending=Settlement("upstream_error", Usage(), 1, produced=False, failure=failure))
    [event] = cast.events("call")
    assert (event["upstream_status"], event["upstream_code"]) == (429, "insufficient_quota")
    assert store.sessions.status(session.api_key)["turns_used"] == 0
    spend(store, session, "small")
    spend(store, session, ending=Settlement("upstream_error", Usage(), 1, failure=Failure(500, "")))
    assert [trouble[:3] for trouble in store.upstreams.troubles()] == [("strong", 429, "insufficient_quota")]
    spend(store, session)
    assert store.upstreams.troubles() == []
    agrees()
