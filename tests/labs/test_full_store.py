"""A running class whose Redis fills up."""

from contextlib import closing, suppress

from labhour.client import Client
from labhour_core.errors import Refusal
from labhour_core.limits import MIB
from labhour_store import Store
from tests.deploy.classes import open_session
from tests.faults import crowd
from tests.helpers import envelope


def test_accepted_work_is_graded_and_the_instructor_is_warned_and_can_act(stack):
    keys = stack.enrol("filler", "handing-in")
    stack.open("two-clock", "filling")
    instructor, store = Client(stack.url, stack.key), Store.connect(f"unix://{stack.data}/redis.sock")
    redis, packet = store.db.redis, crowd.reference_packet("two-clock")
    session = store.sessions.open(keys["filler"], envelope("filling")).session_id
    calling = open_session(stack, keys["handing-in"], "filling")

    def health():
        return next(one for one in instructor.operate("doctor")["checks"] if one["name"] == "redis")["status"]

    with closing(instructor), closing(store):
        limit = redis.config_get("maxmemory")["maxmemory"]
        try:
            redis.setrange("ballast", 0, bytes(30 * MIB))
            redis.config_set("maxmemory", int(store.room.memory()[0] / 0.85))
            assert health() == "warning"
            taken = [crowd.submit(stack, keys["handing-in"], "filling", packet) for _ in range(8)]
            with suppress(Refusal):
                while store.sessions.admit_tool_call(session):
                    store.sessions.record_tool_call(session, "tool", "x" * 15_000, 200, 1)
            # Redis's own buffers come and go, so keep it well past the mark.
            redis.config_set("maxmemory", int(store.room.memory()[0] / 0.95))
            assert "full" in calling.call().json()["error"]["message"]
            assert health() == "failed"

            assert {crowd.verdict_of(stack, keys["handing-in"], one)["verdict"] for one in taken} == {"pass"}
            for command in (
                "room show --exercise filling",
                "exercise extend filling filler --minutes 10",
                "grades override filling filler 1 --reason kindness",
                "exercise close filling",
                "roster revoke filler",
            ):
                stack.labhour(*command.split())
        finally:
            redis.config_set("maxmemory", limit)
            redis.delete("ballast")
