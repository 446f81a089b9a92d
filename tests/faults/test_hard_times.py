"""A packet that no grader survives, a full Redis, and `make down` in the middle of a call."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from labhour_core.errors import Unchecked
from labhour_core.limits import GRADING_ATTEMPTS, MIB
from labhour_store.keys import key as store_key
from tests.containers import port_settings, require_engine
from tests.deploy.classes import SLOW_LAB, checkout_in, open_session, write_slow_lab
from tests.faults import crowd
from tests.helpers import eventually

pytestmark = [pytest.mark.faults, pytest.mark.timeout(600)]


def test_a_packet_whose_grader_always_dies_ends_as_error_and_blocks_no_one(containers):
    keys = containers.enrol("doomed", "bystander")
    containers.open("tryout-plate", "deadly-plate")
    containers.open("two-clock", "deadly-clocks")
    is_being_graded = partial(crowd.a_patch_is_running, containers.id("sandbox"))
    clocks = crowd.reference_packet("two-clock")

    doomed = crowd.submit(containers, keys["doomed"], "deadly-plate", crowd.slow_patch(4))
    behind = crowd.submit(containers, keys["doomed"], "deadly-clocks", clocks)
    # A first, brief run only finds that the patch is slow. It is not one of the tries.
    is_slow = ("redis", "redis-cli", "hexists", store_key("submission", doomed), "slow")
    eventually(lambda: containers.exec(*is_slow).stdout.strip() == b"1", seconds=120)
    others = []
    for _ in range(GRADING_ATTEMPTS):
        eventually(is_being_graded, seconds=120)
        containers.kill("grader")
        others.append(crowd.submit(containers, keys["bystander"], "deadly-clocks", clocks))
        eventually(lambda: not is_being_graded())

    verdict = crowd.verdict_of(containers, keys["doomed"], doomed)
    assert (verdict["verdict"], verdict["reasons"]) == ("error", ["grading_failed"])
    assert crowd.verdict_of(containers, keys["doomed"], behind)["verdict"] == "pass"
    assert {crowd.verdict_of(containers, keys["bystander"], other)["verdict"] for other in others} == {"pass"}
    order = [event["submission"] for event in containers.ledger() if event["kind"] == "verdict"]
    assert order.index(others[0]) < order.index(doomed)


def test_a_full_redis_refuses_clearly_finishes_what_it_took_and_drops_nothing(containers):
    key = containers.enrol("full")["full"]
    containers.open("tryout-plate", "full", crowd.GENEROUS)
    session = open_session(containers, key, "full", timeout_seconds=60)
    before = containers.ledger()
    redis = partial(containers.exec, "redis", "redis-cli")
    set_limit = partial(redis, "config", "set", "maxmemory")

    with ThreadPoolExecutor() as pool:
        redis("setrange", "ballast", str(100 * MIB), "x")
        used = int(re.search(rb"used_memory:(\d+)", redis("info", "memory").stdout)[1])
        in_flight = pool.submit(session.call, "live", "mock:seconds=6 while Redis fills")
        eventually(lambda: session.status()["in_flight"])
        taken = crowd.submit(containers, key, "full", crowd.slow_patch(2))
        try:
            assert set_limit(str(used * 100 // 95)).stdout.strip() == b"OK"
            assert in_flight.result().status_code == 200
            refused = session.call("live", "Is there room?")
            assert (refused.status_code, refused.json()["error"]["code"]) == (503, "store_unavailable")
            assert "full" in refused.json()["error"]["message"]
            with pytest.raises(Unchecked, match="full"):
                crowd.submit(containers, key, "full", crowd.reference_packet("tryout-plate"))
            assert crowd.verdict_of(containers, key, taken)["verdict"] == "pass"
            set_limit("100kb")  # far past the limit, where students' writes alone cannot take it
            assert "LABHOUR_REDIS_MEMORY" in containers.labhour("doctor", expect=1).stdout
            containers.labhour("backup", containers.folder / "full.backup")
        finally:
            set_limit("1gb")
            redis("del", "ballast")

    assert session.call("live", "Is there room now?").status_code == 200
    after = containers.ledger()
    assert after[: len(before)] == before
    kinds = [event["kind"] for event in after[len(before) :] if event["student"] == "full"]
    assert sorted(kinds) == ["call", "call", "submission", "verdict"]
    assert crowd.sha256("Is there room?") not in containers.compose("logs", "model").stdout.decode()
    containers.labhour("audit")


@pytest.mark.slow
def test_make_down_lets_a_call_finish_and_make_demo_finds_it_on_record(tmp_path):
    require_engine()
    with checkout_in(tmp_path / "class") as checkout, ThreadPoolExecutor() as pool:
        write_slow_lab(checkout.folder / "my labs")
        checkout.make("up", LABHOUR_LABS="my labs", **port_settings())
        stack = checkout.stack
        stack.open(SLOW_LAB, "slow")
        session = open_session(stack, stack.enrol("s1")["s1"], "slow")
        call = pool.submit(session.call, "fixture:slow")
        eventually(lambda: session.status()["in_flight"])
        checkout.make("down")
        assert call.result().status_code == 200

        checkout.make("demo")
        assert [event["outcome"] for event in stack.ledger() if event["kind"] == "call"] == ["ok"]
