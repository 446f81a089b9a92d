"""Random sequences of admit, settle and expiry, on a real Redis."""

import json
from collections import Counter
from contextlib import suppress
from functools import partial

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from labhour_core.errors import Refusal
from labhour_core.models.offer import LiveModel, Offer, Price, Usage
from labhour_store import Settlement
from labhour_store.keys import key
from labhour_store.records.audit import audit
from tests.helpers import Cast
from tests.store import calls
from tests.store.calls import expire

STUDENTS = ("a", "b", "c")
SLOTS, IN_FLIGHT, TURNS, BUDGET = 2, 2, 2, 400
ALLOWANCE, CLASS_TOKENS = {"turns": 3, "tokens": 350}, 500
COURSE_DOLLARS = 0.7
PRICE = Price(input=1000, output=1500, cached_input=100, cache_write=1000)
OFFER = Offer(models=(LiveModel(name="priced", upstream="u", model="m", price=PRICE),), slots={"u": SLOTS})
ask = partial(calls.ask, offer=OFFER)
anything = st.integers(0, 1000)


class Admission(RuleBasedStateMachine):
    def __init__(self, store, seen):
        super().__init__()
        store.db.redis.flushall()
        self.store, self.seen, self.cast = store, seen, Cast(store)
        for name, second_call in (("ex", "wait"), ("strict", "refuse")):
            limits = {
                "allowance": ALLOWANCE,
                "class_tokens": CLASS_TOKENS,
                "bands": {"max_in_flight": [1, 2]},
            }
            self.cast.exercise(name, live="all", second_call=second_call, **limits)
        store.spending.cap_course(COURSE_DOLLARS, "")
        self.sessions, self.waiting, self.running, self.admitted = [], [], [], 0
        for student in STUDENTS:
            self.open_session(student, "strict" if student == "a" else "ex", 1)

    def leases(self):
        return [json.loads(text) for text in self.store.db.redis.hvals(key("leases"))]

    def attempt(self, asked, again):
        try:
            call = self.store.calls.attempt(asked, again)
        except Refusal as refusal:
            self.seen[refusal.code] += 1
            return
        if isinstance(call, float):
            self.seen["waited"] += 1
            self.waiting.append(asked)
        else:
            self.admitted += 1
            self.running.append((asked, call))

    @initialize(which=st.lists(anything, max_size=5), one_is_spent=st.booleans())
    def begin_with_a_rush(self, which, one_is_spent):
        if one_is_spent:
            self.open_session("c", "ex", 1)
            self.loop(len(self.sessions) - 1, "fixture", 250)
        self.admit(which, "live", 20, 20)

    @rule(
        student=st.sampled_from(STUDENTS),
        exercise=st.sampled_from(["ex", "strict"]),
        in_flight=st.integers(1, IN_FLIGHT),
    )
    def open_session(self, student, exercise, in_flight):
        limits = {"max_turns": TURNS, "local_token_budget": BUDGET, "max_in_flight": in_flight}
        self.sessions.append(self.cast.session(student, exercise, **limits))

    @rule(
        which=st.lists(anything, min_size=1, max_size=4),
        model=st.sampled_from(["live", "live", "fixture"]),
        prompt=st.integers(1, 300),
        cap=st.none() | st.integers(1, 200),
    )
    def admit(self, which, model, prompt, cap):
        for one in which:
            self.attempt(
                ask(self.sessions[one % len(self.sessions)], model, prompt, SLOTS, max_output=cap), False
            )

    @rule(which=anything, model=st.sampled_from(["live", "fixture"]), prompt=st.sampled_from([20, 250]))
    def loop(self, which, model, prompt):
        """Calls in sequence, which run into a budget far sooner than single steps do."""
        session = self.sessions[which % len(self.sessions)]
        for _ in range(TURNS + 1):
            running = len(self.running)
            self.attempt(ask(session, model, prompt, SLOTS, max_output=20), False)
            if len(self.running) == running:
                return
            self.settle(running, share=1, produced=True, expired=False)

    @precondition(lambda self: self.waiting)
    @rule(which=anything)
    def ask_again(self, which):
        self.attempt(self.waiting.pop(which % len(self.waiting)), True)

    @precondition(lambda self: self.waiting)
    @rule(which=anything, dies=st.booleans())
    def leave(self, which, dies):
        call_id = self.waiting.pop(which % len(self.waiting)).id
        expire(self.store, call_id) if dies else self.store.calls.settle(call_id, None)

    @precondition(lambda self: self.running)
    @rule(which=anything, share=st.floats(0, 1), produced=st.booleans(), expired=st.booleans())
    def settle(self, which, share, produced, expired):
        asked, call = self.running.pop(which % len(self.running))
        if expired:
            expire(self.store, call.id)
        tokens = asked.prompt_tokens + int(share * call.max_output_tokens) if produced else 0
        for _ in range(2):
            self.store.calls.settle(call.id, Settlement("ok", Usage(tokens), 1, produced=produced))

    @precondition(lambda self: self.running)
    @rule(which=anything)
    def be_told_to_come_back(self, which):
        asked, call = self.running[which % len(self.running)]
        if call.backend == "live" and calls.state(self.store, call.id):
            self.store.db.run("defer", {"id": call.id, "ms": 0})
            self.running.remove((asked, call))
            self.waiting.append(asked)
            self.admitted -= 1

    @rule(student=st.sampled_from(STUDENTS))
    def free(self, student):
        self.store.room.free(student, "stuck")

    @rule(on=st.booleans())
    def fixture_only(self, on):
        self.store.room.switch("fixture_only", on, "outage")

    @rule(which=anything)
    def close_session(self, which):
        with suppress(Refusal):
            self.store.sessions.close(self.sessions[which % len(self.sessions)].api_key)

    @invariant()
    def no_limit_is_exceeded(self):
        def within(name, turns, tokens):
            meter = Counter(
                {field: int(n) for field, n in self.store.db.redis.hgetall(name).items() if n.isdigit()}
            )
            assert meter["turns"] + meter["held_turns"] <= turns
            assert meter["tokens"] + meter["held_tokens"] <= tokens

        for session in self.sessions:
            within(key("session", session.session_id), TURNS, BUDGET)
        for exercise in ("ex", "strict"):
            within(key("spend", exercise), 10**6, CLASS_TOKENS)
            for student in STUDENTS:
                within(key("account", exercise, student), **ALLOWANCE)
        money = self.store.db.redis.hmget(key("course_spend"), "nanodollars", "held_nanodollars")
        assert sum(int(part or 0) for part in money) <= COURSE_DOLLARS * 10**9
        holding = Counter(lease["student"] for lease in self.leases() if lease["state"] != "behind")
        assert max(holding.values(), default=0) <= IN_FLIGHT
        board = self.store.room.board("ex")
        upstream = [
            lease for lease in self.leases() if lease["state"] == "running" and lease["backend"] == "live"
        ]
        assert len(upstream) <= board.slots_busy <= SLOTS
        assert board.queued == 0 or board.slots_busy == SLOTS

    @invariant()
    def counters_agree_with_the_ledger(self):
        assert audit(self.store.db, self.store.ledger).mismatches == []

    def teardown(self):
        for lease in self.leases():
            expire(self.store, lease["id"])
        families = {name.split(":")[1] for name in self.store.db.redis.keys(key("*"))}
        assert not families & {"leases", "lease_ends", "flight", "behind", "slots", "queue"}
        assert len(self.cast.events("call")) == self.admitted


def test_no_sequence_exceeds_a_limit_leaks_a_slot_or_disagrees_with_the_ledger(store):
    seen = Counter()
    quick = settings(
        max_examples=30,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Admission(store, seen), settings=quick)
    assert {"waited", "in_flight_exceeded", "turns_exhausted", "token_budget_exhausted"} <= seen.keys(), seen
