import pytest
from flask import Flask

from labhour_core.limits import MIB
from labhour_web import pace
from labhour_web.app import read_body


class Connection:
    pass


@pytest.fixture
def waits(monkeypatch):
    """Gives how long one request was held. The clock stands still."""
    slept = []
    monkeypatch.setattr(pace.Pace.__init__, "__defaults__", (lambda: 0,))
    monkeypatch.setattr(pace, "sleep", slept.append)
    app, asking = Flask("paced"), {}
    pace.pace_requests(app, lambda: asking["lane"])
    app.add_url_rule("/", "read", lambda: str(len(read_body(4 * MIB))), methods=["POST"])

    def wait(lane, body=b"", environ=None):
        slept.clear()
        asking["lane"] = lane
        assert app.test_client().post("/", data=body, environ_overrides=environ).text == str(len(body))
        return round(sum(slept), 1)

    return wait


def test_a_loop_is_slowed_after_its_burst_and_no_one_else_is(waits):
    held = [waits(("looping", 1)) for _ in range(151)]
    assert (set(held[:100]), held[-1]) == ({0}, 1)
    assert waits(("classmate", 1)) == waits(None) == 0


@pytest.mark.parametrize(
    "environ", [None, {"HTTP_TRANSFER_ENCODING": "chunked", "wsgi.input_terminated": True}]
)
def test_bytes_are_paced_too_and_no_wait_is_endless(waits, environ):
    assert [waits(("looping", 1), bytes(3 * MIB), environ) for _ in range(6)] == [0, 1, 4, 7.1, 10, 10]
    assert [waits(("trusted", 10), bytes(3 * MIB), environ) for _ in range(6)] == [0] * 6


def test_a_strangers_looping_connection_does_not_slow_the_rest_of_its_address(waits):
    looping = {"gunicorn.socket": Connection()}
    assert [waits(None, environ=looping) for _ in range(171)][-1] == 1
    assert waits(None, environ={"gunicorn.socket": Connection()}) == 0


def test_time_pays_a_debt_off():
    now = [0]
    paced = pace.Pace(lambda: now[0])
    paced.charge("looping", 5)
    now[0] = 2
    assert paced.charge("looping", 0) == 1
    now[0] = 3
    assert paced.charge("looping", 0) == 0


def test_a_students_keys_are_paced_together_and_a_stranger_is_nobody(store, cast):
    cast.exercise(calls_per_minute=900)
    session = cast.session()
    assert (
        store.pacing.of_key(session.api_key) == store.pacing.of_session(session.session_id) == ("student", 3)
    )
    assert store.pacing.of_key(cast.student()) == ("student", 1)
    assert store.pacing.of_key("lhs_unknown") is store.pacing.of_key("") is None
