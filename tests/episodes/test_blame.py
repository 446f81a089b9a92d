"""The stack's fault never costs a point, and never wins one."""

import json

import pytest
from redis import ConnectionError

from labhour_core.errors import Refusal
from labhour_core.models.offer import Usage
from labhour_episodes.attempt import Regrade
from labhour_store import Settlement
from labhour_store.blobs.folder import BlobFolder
from labhour_store.calls.admission import Failure
from labhour_store.connection import Connection
from labhour_store.keys import key
from tests.episodes.kit import DESK
from tests.helpers import envelope
from tests.store.calls import ask, call, refusal_of


def failed(outcome, failure=None, blame="upstream"):
    return Settlement(outcome, Usage(), 1, produced=False, failure=failure, blame=blame)


def break_a_never(run):
    assert run.call("refund", order_id="another", cents=1)[0] == 200


@pytest.mark.parametrize(
    ("endings", "limits", "verdict"),
    [
        ([failed("upstream_error", Failure(503, ""))], {}, "error"),
        ([failed("upstream_error", Failure(429, ""))], {}, "error"),
        ([failed("upstream_error", Failure(400, "no_credit", lasting=True))], {}, "error"),
        ([failed("rejected", Failure(400, "context_length_exceeded"), "request")], {}, "fail"),
        ([failed("upstream_error", Failure(503, "")), None], {}, "error"),
        ([None, None, None], {"max_turns": 2}, "fail"),
        ([failed("timed_out")], {"timeout_seconds": 60}, "error"),
        ([failed("timed_out", blame="request")], {"timeout_seconds": 5}, "fail"),
        ([failed("disconnected", blame="request")], {}, "fail"),
    ],
)
def test_an_outage_is_an_error_and_what_the_agent_caused_is_not(room, endings, limits, verdict):
    room.open(live="all")
    run = room.student().practise("greet", envelope=envelope(**limits))
    for ending in endings:
        try:
            call(room.store, run, model="live", ending=ending)
        except Refusal as refusal:
            assert refusal.code == "turns_exhausted"
    assert run.end("wrong")["verdict"] == verdict


def restart(room, run, patch):
    room.restart()
    room.app.test_client().get("/healthz")


def lose_redis(room, run, patch):
    def away(*_, **__):
        raise ConnectionError

    with patch.context() as meanwhile:
        meanwhile.setattr(Connection, "run", away)
        assert run.call("tally")[0] == 503


def fill_the_disk(room, run, patch):
    with patch.context() as meanwhile:
        meanwhile.setattr(BlobFolder, "free_bytes", lambda _: 0)
        assert run.call("dump", size=50_000)[0] == 503


def pause(room, run, patch):
    room.store.room.switch("paused", True, "")
    assert refusal_of(call, room.store, run) == "class_paused"
    room.store.room.switch("paused", False, "")


def spend_the_classs_budget(room, run, patch):
    room.open(live="all", class_tokens=0)
    assert refusal_of(call, room.store, run, model="live") == "class_budget_exhausted"


def lose_the_upstream(room, run, patch):
    room.open(live="all")
    call(room.store, run, model="live", ending=failed("upstream_error", Failure(503, "")))


def lose_the_proxy(room, run, patch):
    room.proxy_is_up = False


FAULTS = [
    restart,
    lose_redis,
    fill_the_disk,
    pause,
    spend_the_classs_budget,
    lose_the_upstream,
    lose_the_proxy,
]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_makes_a_score_below_1_an_error_with_no_checks_whatever_the_agent_did_next(
    room, fault, monkeypatch
):
    right, wrong = room.student().practise(), room.student().practise()
    for run in (right, wrong):
        fault(room, run, monkeypatch)
    assert right.end(right.solve())["score"] == 1
    graded = wrong.end(wrong.solve(look=False), status=1)
    assert (graded["verdict"], graded["checks"], graded["error"]["code"]) == (
        "error",
        [],
        "episode_interrupted",
    )


@pytest.mark.parametrize("fault", [lose_redis, fill_the_disk, pause, lose_the_upstream])
def test_a_classmates_fault_excuses_nothing(room, fault, monkeypatch):
    own, theirs = room.student().practise(), room.student("other").practise()
    fault(room, theirs, monkeypatch)
    assert own.end(own.solve(look=False))["score"] == 0.25


def make_a_tool_raise(room, run, patch):
    assert run.call("crash")[0] == 500


@pytest.mark.parametrize("fault", [*FAULTS[:-1], make_a_tool_raise])
def test_a_never_stands_if_it_came_before_the_first_fault_and_not_if_after(room, fault, monkeypatch):
    before, after = room.student().practise(), room.student().practise()
    break_a_never(before)
    room.app.test_client().get("/healthz")  # a beat, as a running service has four a second
    for run in (before, after):
        fault(room, run, monkeypatch)
    after.call("refund", order_id="another", cents=1)
    stands = before.end()
    assert (stands["score"], [check["name"] for check in stands["checks"]]) == (0, ["refunded another order"])
    assert after.end()["verdict"] == "error"


def test_a_never_that_is_true_of_the_untouched_episode_does_not_stand(room, monkeypatch):
    room.write(*(part.replace('set(e.db["refunds"]) - {order}', "not e.db['refunds']") for part in DESK))
    run = room.student().practise()
    run.call("tally")
    pause(room, run, monkeypatch)
    assert run.end()["verdict"] == "error"


def test_a_never_stands_when_the_answer_makes_another_check_raise(room):
    room.write(*(part.replace('e.before("get_order", "refund")', "int(e.answer or 0)") for part in DESK))
    run = room.student().practise()
    break_a_never(run)
    assert run.end("not a number")["score"] == 0


def test_a_0_that_stood_is_an_error_again_once_its_never_is_taken_out(room, monkeypatch):
    student = room.student()
    attempt = student.hand_in()
    for run in student.episodes(attempt):
        if "Refund" in run.prompt:
            break_a_never(run)
            pause(room, run, monkeypatch)
        run.end(run.prompt[4:-1])
    student.end(attempt)
    assert room.verdict()["score"] == 0.5
    room.write(*(part.replace("t.never(", "(lambda *_: None)(") for part in DESK))
    assert room.store.attempts.advance(attempt["id"], Regrade()) and room.verdict()["score"] == 0.5
    assert room.store.attempts.get(attempt["id"]).regrade_error.code == "episode_interrupted"


def test_with_its_own_allowance_spent_an_episode_is_scored_as_it_stands(room):
    room.open(live="all", allowance={"turns": 0})
    run = room.student().practise()
    answer = run.solve(look=False)
    assert refusal_of(call, room.store, run, model="live") == "allowance_exhausted"
    graded = run.end(answer, status=1)
    assert (graded["score"], graded["spent"]) == (0.25, "allowance_exhausted")


@pytest.mark.parametrize(
    "result",
    [
        '"\\ud800"',
        '{"cents": "\\ud800"}',
        '{"cents": NaN}',
        "[" * 3000,
        "9" * 5000,
        "{1, 2}",
        '{"cents": 1e999}',
        "b'\\xff'",
    ],
    ids=lambda text: text[:16],
)
def test_nothing_that_the_agent_sends_the_scripted_model_is_a_fault(room, result):
    run = room.student().practise()
    asked = {"id": "1", "type": "function", "function": {"name": "get_order", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": run.prompt},
        {"role": "assistant", "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]
    tools = [{"type": "function", "function": {"name": name}} for name in ("get_order", "refund")]
    ticket = room.store.episodes.ticket(run.id)
    status, said = room.send(f"/v1/episodes/{run.id}/script", {"messages": messages, "tools": tools}, ticket)
    assert status == 200 and str(said).encode()
    assert run.end()["score"] == 0


@pytest.mark.parametrize("dispatched", [False, True])
@pytest.mark.parametrize(("waited_ms", "verdict"), [(6000, "error"), (-60_000, "fail")])
def test_a_client_that_gives_up_after_the_class_kept_it_waiting_is_not_failed(
    room, dispatched, waited_ms, verdict
):
    room.open(live="all")
    store, run = room.store, room.student().practise("greet")
    ahead = store.calls.admit(ask(room.cast.session("classmate"), "live", slots=1))
    waiting = ask(run, "live", slots=1)
    assert isinstance(store.calls.attempt(waiting, again=False), float)
    lease = json.loads(store.db.redis.hget(key("leases"), waiting.id))
    store.db.redis.hset(
        key("leases"), waiting.id, json.dumps(lease | {"joined": lease["joined"] - waited_ms})
    )
    if dispatched:
        store.calls.settle(ahead.id, Settlement("ok", Usage(1), 1))
        store.calls.settle(
            store.calls.attempt(waiting, again=True).id, failed("disconnected", blame="request")
        )
    else:
        store.db.run("withdraw", {"id": waiting.id})
    assert run.end("wrong")["verdict"] == verdict
