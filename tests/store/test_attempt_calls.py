"""How the calls of a graded attempt are admitted."""

from labhour_store.keys import key
from tests.store.calls import ask, call, refusal_of
from tests.store.test_dollars import spend
from tests.store.test_episodes import begin, started  # noqa: F401


def test_practice_and_attempts_cannot_use_up_each_others_allowance(store, cast, begin, agrees):  # noqa: F811
    cast.exercise(live="all", allowance={"dollars": 0.25})
    practice, attempt = cast.session(), started(store, graded_on="live")
    spend(store, practice)
    assert refusal_of(spend, store, practice) == "allowance_exhausted"
    first, second = (begin(attempt=attempt, slot=slot) for slot in range(2))
    spend(store, first)
    assert refusal_of(spend, store, second) == "allowance_exhausted"
    store.accounts.top_up("ex", "student", 0, 0, "a long task", dollars=0.2)
    spend(store, second)
    assert [bill.nanodollars for bill in store.spending.bills("ex", ["student"])] == [600_000_000]
    assert store.spending.exercises(["ex"])["ex"].nanodollars == 600_000_000
    agrees()


def test_a_session_that_the_server_runs_shares_no_place_or_rate_with_its_student(store, cast, begin, agrees):  # noqa: F811
    cast.exercise(calls_per_minute=2)
    own, on_server = cast.session(), begin(attempt=started(store))
    store.db.redis.hset(key("session", on_server.session_id), "ran_on", "server")
    store.calls.admit(ask(own))
    assert refusal_of(call, store, own) == "in_flight_exceeded"
    store.calls.admit(ask(on_server))
    assert refusal_of(call, store, on_server) == "in_flight_exceeded"
    agrees()
    assert store.room.free("student", "stuck") == 2
    agrees()
