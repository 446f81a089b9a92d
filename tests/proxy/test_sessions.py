import json

import pytest
import requests

from tests.helpers import envelope, free_ports
from tests.proxy.rig import APIS, bearer, body_for, code_of


def test_a_session_is_opened_used_and_closed(proxy, cast):
    opened = proxy.post(cast.student(), "/v1/sessions", json=envelope())
    session = opened.json()
    assert opened.status_code == 201
    assert session["base_url"] == f"{proxy.url}/v1"
    assert session["tools_url"] == f"http://127.0.0.1:8765/s/{session['session_id']}"
    key = session["api_key"]
    assert proxy.call(key).ok
    status = {"turns_used": 1, "turns_left": 7, "tokens_used": 18, "tokens_left": 1982, "in_flight": 0}
    assert proxy.get(key, "/v1/session").json() == status
    assert requests.delete(f"{proxy.url}/v1/session", headers=bearer(key)).ok
    assert code_of(proxy.call(key)) == "invalid_key"


@pytest.mark.parametrize(("host", "expected"), [("lab.test:1", "lab.test"), ("[::1]:1", "[::1]")])
def test_addresses_use_the_host_that_the_student_used(proxy, cast, host, expected):
    headers = bearer(cast.student()) | {"Host": host}
    session = requests.post(f"{proxy.url}/v1/sessions", json=envelope(), headers=headers).json()
    assert session["base_url"] == f"http://{expected}:{proxy.port}/v1"


def test_a_refused_envelope_gives_the_gates_codes_and_is_recorded(proxy, cast, upstream):
    reply = proxy.post(cast.student(), "/v1/sessions", json=envelope("yesterday", max_in_flight=4))
    codes = ["exercise_id_mismatch", "max_in_flight_must_be_one"]
    assert (reply.status_code, reply.json()["status"], reply.json()["errors"]) == (422, "refused", codes)
    assert [event["codes"] for event in cast.events("refusal")] == [codes]
    assert not upstream.seen


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_envelope_is_read_as_windows_saves_it(proxy, cast, encoding):
    data = json.dumps(envelope(), indent=2).replace("\n", "\r\n").encode(encoding)
    assert proxy.post(cast.student(), "/v1/sessions", data=data).status_code == 201


def test_a_session_key_cannot_open_a_session(proxy, key):
    assert proxy.post(key, "/v1/sessions", json=envelope()).status_code == 401


@pytest.mark.parametrize("api", APIS)
def test_only_a_session_key_calls_a_model(proxy, cast, upstream, api):
    replies = [proxy.call(key, api) for key in ("", "lhs_wrong", "é", cast.student())]
    assert [(reply.status_code, code_of(reply)) for reply in replies] == [
        *[(401, "invalid_key")] * 3,
        (400, "envelope_missing"),
    ]
    assert all(reply.headers["x-should-retry"] == "false" for reply in replies)
    assert all((reply.json().get("type") == "error") == (api == "messages") for reply in replies)
    assert not upstream.seen


@pytest.mark.parametrize(
    ("live", "model", "backend"),
    [("all", "gpt-x", "live"), ("off", "gpt-x", "fixture"), ("all", "fixture", "fixture")],
)
def test_the_model_name_picks_the_backend_and_a_header_says_which(
    proxy, cast, upstream, live, model, backend
):
    cast.exercise(live=live)
    reply = proxy.call(cast.session().api_key, model=model)
    assert reply.headers["X-Labhour-Backend"] == cast.events("call")[0]["backend"] == backend
    assert len(upstream.seen) == (backend == "live")


def test_models_and_token_counts_need_a_session_and_cost_nothing(proxy, key):
    listed = proxy.get(key, "/v1/models").json()["data"]
    assert [model["id"] for model in listed] == ["fixture", "fixture:slow", "live"]
    count = "/v1/messages/count_tokens"
    assert proxy.post(key, count, json=body_for("messages", "word " * 100)).json()["input_tokens"] >= 100
    assert proxy.get(key, "/v1/session").json()["turns_used"] == 0
    assert proxy.get("lhs_wrong", "/v1/models").status_code == 401
    assert proxy.post("lhs_wrong", count, json=body_for("messages", "Hi")).status_code == 401


def test_calls_are_refused_while_redis_is_away(start_proxy, upstream, tmp_path):
    with start_proxy(redis_url=f"unix://{tmp_path}/absent.sock") as proxy:
        reply = proxy.call("lhs_any")
        assert (reply.status_code, code_of(reply)) == (503, "store_unavailable")
        assert 0 < int(reply.headers["Retry-After"]) <= 5
        assert proxy.get("", "/healthz").status_code == 503
    assert not upstream.seen


def probe(proxy, token):
    return proxy.get("", f"/internal/upstream?token={token}")


def test_the_upstream_is_probed_once_for_each_token(proxy, store):
    token = store.probes.issue()
    assert probe(proxy, token).json() == {"status": "ok", "message": "The upstream serves mock-model."}
    assert probe(proxy, token).status_code == 401


@pytest.mark.parametrize(
    ("body", "status", "setting"),
    [
        ({}, 401, "_KEY"),
        ({}, 404, "_URL"),
        (b"<html>", 200, "_URL"),
        ({"error": {"code": "model_not_found"}}, 404, "_MODEL"),
    ],
)
def test_a_failed_probe_names_the_setting_to_check(proxy, store, upstream, body, status, setting):
    async def script(exchange):
        exchange.send(
            *(({"data": [{"id": "x"}]}, 200) if "models" in exchange.path and body else (body, status))
        )

    upstream.script = script
    found = probe(proxy, store.probes.issue()).json()
    assert found["status"] == "failed"
    assert f"LABHOUR_UPSTREAM{setting}" in found["message"]


def test_an_upstream_that_is_down_costs_the_session_a_turn_and_the_allowance_nothing(
    start_proxy, cast, store
):
    cast.exercise(live="all")
    key = cast.session().api_key
    with start_proxy(upstream_url=f"http://127.0.0.1:{free_ports(1)[0]}/v1") as proxy:
        reply = proxy.call(key)
        assert probe(proxy, store.probes.issue()).json()["status"] == "failed"
    assert (code_of(reply), reply.headers["x-should-retry"]) == ("upstream_error", "true")
    assert store.sessions.status(key)["turns_used"] == 1
    assert store.accounts.get("ex", "student")[:2] == (0, 0)
