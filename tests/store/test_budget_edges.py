"""The edges of the rules for budgets, leases and what an admitted call is told."""

import pytest

from labhour_store.keys import key
from tests.store.calls import ask, call, refusal_of, state
from tests.store.test_dollars import cap, chosen, spend


def test_a_top_up_in_tokens_adds_to_the_allowance(store, cast):
    cast.exercise(live="all", allowance={"tokens": 0})
    session = cast.session()
    store.accounts.top_up("ex", "student", 0, 130, "a long prompt")
    assert call(store, session, model="live").max_output_tokens == 30


def test_a_call_that_fits_exactly_is_admitted(store, cast):
    cast.exercise()
    assert call(store, cast.session(local_token_budget=101)).max_output_tokens == 1


def test_embeddings_whose_input_costs_more_than_is_left_are_refused(store, cast):
    cap(store, cast, "class", 0.000001)
    assert refusal_of(spend, store, cast.session(), "live", kind="embeddings") == "class_budget_exhausted"


def test_a_running_calls_lease_outlasts_its_deadline(store, cast):
    cast.exercise()
    before = store.db.now()
    running = store.calls.admit(ask(cast.session(timeout_seconds=20)))
    assert store.db.redis.zscore(key("lease_ends"), running.id) > before + 20_000


def test_deferring_a_call_that_has_ended_does_nothing(store, cast, agrees):
    cast.exercise(live="all")
    ended = call(store, cast.session(), model="live")
    store.db.run("defer", {"id": ended.id, "ms": 5000})
    assert (state(store, ended.id), store.upstreams.holds()) == (None, {})
    agrees()


def test_a_tool_call_is_plotted_against_the_call_before_it(store, cast):
    cast.exercise()
    session = cast.session()
    call(store, session)
    store.sessions.record_tool_call(session.session_id, "tool", {}, 200, 2)
    assert store.room.board("ex").clocks == [(12.5, 2)]


def test_a_top_up_in_turns_grants_no_dollars(store, cast):
    cap(store, cast, "allowance", 0)
    session = cast.session()
    store.accounts.top_up("ex", "student", 1, 0, "lost a turn")
    assert store.accounts.get("ex", "student").extra_nanodollars == 0
    assert refusal_of(spend, store, session) == "allowance_exhausted"


def test_an_exercise_with_no_calls_has_spent_nothing(store, cast):
    cast.exercise()
    assert store.spending.exercises(["ex"]) == {"ex": (0, 0)}


@pytest.mark.parametrize(
    ("live", "volunteer", "may"),
    [("all", False, True), ("volunteers", True, True), ("volunteers", False, False), ("off", True, False)],
)
def test_a_student_is_promised_a_live_model_exactly_when_a_call_would_get_one(
    store, cast, live, volunteer, may
):
    policy = cast.exercise(live=live).policy
    session = cast.session()
    store.accounts.name_volunteer("ex", "student", volunteer, "")
    assert store.accounts.get("ex", "student").may_go_live(policy) is may
    assert (chosen(store, session, "live") == "small") is may


@pytest.mark.parametrize(("record", "whole"), [("full", True), ("hashes", False)])
def test_a_call_is_kept_whole_only_where_the_policy_says_so(store, cast, record, whole):
    cast.exercise(live="all", record=record)
    assert call(store, cast.session(), model="live").record is whole
