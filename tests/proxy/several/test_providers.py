"""Several models on several upstreams, which refuse things in the ways that real providers do."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from labhour_core.models.upstreams import Upstream
from labhour_proxy.backends.faults import Complaint, refused
from labhour_proxy.backends.manners import Manners
from labhour_proxy.wire import Chat, Messages
from tests.helpers import eventually
from tests.mock_upstream import event
from tests.proxy.rig import APIS, CLASS_KEY, body_for, code_of
from tests.proxy.sdks import SDK_ERRORS, ask
from tests.proxy.test_upstream import sends, up_to_the_first_word

CHAT, RESPONSES, MESSAGES = APIS


def refusing(upstream, when, body, status=400):
    async def script(exchange):
        return exchange.send(body, status) if when(exchange) else await upstream.usual(exchange)

    upstream.script = script


def doctor(proxy, store):
    return proxy.get("", f"/internal/upstream?token={store.probes.issue()}").json()


def test_a_model_is_chosen_by_its_name_within_the_policy(proxy, key, cast, upstream):
    cast.exercise(live="all", models=["strict", "small"])
    names = ["small", "strict", "live", "gpt-9"]
    assert [proxy.call(key, model=name).headers["X-Labhour-Model"] for name in names[:2]] == names[:2]
    assert all(proxy.call(key, model=name).ok for name in names[2:])
    assert [seen.body["model"] for seen in upstream.seen] == ["mini-1", "strict", "strict", "strict"]
    reply = proxy.call(key, model="narrow")
    assert (reply.status_code, code_of(reply), len(upstream.seen)) == (400, "model_not_allowed", 4)
    listed = [model["id"] for model in proxy.get(key, "/v1/models").json()["data"]]
    assert listed[-3:] == ["live", "strict", "small"]


def test_a_call_is_recorded_with_its_kinds_of_tokens_and_its_dollars(proxy, key, cast):
    assert proxy.call(key, MESSAGES, model="small", stream=True).ok
    [call] = cast.events("call")
    assert [call[f"{kind}_tokens"] for kind in ("input", "output", "cached")] == [11, 7, 3]
    assert call["dollars"] == pytest.approx((8 * 0.4 + 3 * 0.1 + 7 * 1.6) / 1e6)


def test_an_upstream_gets_what_its_table_says(proxy, key, upstream):
    assert proxy.call(key, model="strict", stream=True, cap=40).ok
    [seen] = upstream.seen
    assert (seen.body["max_completion_tokens"], seen.headers["api-key"]) == (40, "invented-second-key")
    assert not {"stream_options", "max_tokens", "authorization"} & {*seen.body, *seen.headers}


@pytest.mark.parametrize("store_field", [{}, {"store": True}, {"store": False}])
def test_responses_is_never_stored(proxy, key, upstream, store_field):
    assert proxy.call(key, RESPONSES, **store_field).ok
    assert upstream.seen[0].body["store"] is False


def test_anthropic_gets_one_header_for_each_of_its_apis():
    manners = Manners.guessed(Upstream(url="https://api.anthropic.com/v1"))
    assert manners.auth_header(Messages(body_for(MESSAGES, "Hi")), "k") == {"x-api-key": "k"}
    assert manners.auth_header(Chat(body_for(CHAT, "Hi")), "k") == {"Authorization": "Bearer k"}


@pytest.mark.parametrize(
    ("model", "api", "unwanted", "body", "status"),
    [
        ("a", CHAT, "stream_options", {"message": {"detail": [{"loc": ["body", "stream_options"]}]}}, 422),
        ("b", CHAT, "max_tokens", {"error": {"message": "Unsupported parameter: 'max_tokens'"}}, 400),
        ("c", MESSAGES, "authorization", {"error": {"type": "authentication_error"}}, 401),
    ],
)
def test_a_refused_guess_is_mended_once_and_the_student_never_knows(
    proxy, key, cast, upstream, model, api, unwanted, body, status
):
    refusing(upstream, lambda seen: unwanted in {*seen.body, *seen.headers}, body, status)
    assert [code_of(proxy.call(key, api, model=model, stream=True)) for _ in range(2)] == [None, None]
    assert len(upstream.seen) == 3
    assert [call["outcome"] for call in cast.events("call")] == ["ok", "ok"]


def test_an_error_that_only_quotes_a_field_teaches_nothing(proxy, key, upstream):
    upstream.script = sends({"error": {"message": "Invalid role: stream_options"}}, 400)
    assert "so change it" in proxy.call(key, model="small", stream=True).text
    upstream.script = upstream.usual
    assert proxy.call(key, model="small", stream=True).ok
    assert "stream_options" in upstream.seen[-1].body


def test_a_field_of_ours_that_cannot_be_mended_is_not_put_on_the_student(proxy, key, store, upstream):
    field = "max_completion_tokens"
    upstream.script = sends({"error": {"message": f"Unknown field: {field}"}}, 400)
    message = proxy.call(key, model="strict").json()["error"]["message"]
    assert f"refused {field}, which labhour adds" in message and "change it" not in message
    assert store.sessions.status(key)["turns_used"] == 0


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 2048 tokens. However, you requested 4116 tokens"
        " (20 in the messages, 4096 in the completion).",
        "'max_tokens' is too large: 4096. This model's maximum context length is 2048 tokens"
        " and your request has 20 input tokens.",
        "max_tokens is too large: 4096. This model supports at most 2028 completion tokens.",
        "This model's maximum context length is 2048 tokens. However, you requested 4096 output tokens"
        " and your prompt contains at least 2040 input tokens.",
        "max_tokens=4096 cannot be greater than max_model_len=2048. Please request fewer output tokens.",
        "`inputs` tokens + `max_new_tokens` must be <= 2048.",
    ],
)
def test_a_cap_that_nobody_asked_for_is_made_to_fit(proxy, key, upstream, said):
    refusing(upstream, lambda seen: seen.body["max_tokens"] > 2028, {"message": said})
    assert proxy.call(key, model="small").ok
    first, second = [seen.body["max_tokens"] for seen in upstream.seen]
    assert first == 4096 and (second == 1024 if "inputs" in said else 2000 < second <= 2028)
    assert "so change it" in proxy.call(key, model="small", cap=3000).text


def test_a_known_context_length_bounds_the_cap_at_once(proxy, key, upstream):
    assert proxy.call(key, model="narrow", text="word " * 100).ok
    assert 350 < upstream.seen[0].body["max_tokens"] <= 412


@pytest.mark.parametrize(
    ("status", "error", "code"),
    [
        (429, {"code": "insufficient_quota", "message": "You exceeded your quota."}, "insufficient_quota"),
        (402, {"code": 402, "message": "Insufficient credits."}, ""),
        (
            400,
            {"type": "invalid_request_error", "message": "Your credit balance is too low"},
            "invalid_request_error",
        ),
        (
            400,
            {"code": 400, "status": "INVALID_ARGUMENT", "message": "API key not valid."},
            "INVALID_ARGUMENT",
        ),
    ],
)
def test_a_spent_account_is_not_retried_and_its_cause_reaches_the_instructor(
    proxy, key, cast, store, upstream, status, error, code
):
    async def script(exchange):
        exchange.send({"error": error}, status, retry_after=1)

    upstream.script = script
    with pytest.raises(SDK_ERRORS, match="not your doing"):
        ask(proxy, key, CHAT, False, model="small")
    [call] = cast.events("call")
    assert (len(upstream.seen), call["upstream_status"], call.get("upstream_code", "")) == (1, status, code)
    assert store.sessions.status(key)["turns_used"] == 0
    assert [trouble[:3] for trouble in store.upstreams.troubles()] == [("small", status, code)]
    assert error["message"] in proxy.log.read_text()
    found = doctor(proxy, store)
    assert (
        found["status"] == "failed"
        and f"small: The upstream answered {status} {code}".strip() in found["message"]
    )
    upstream.script = upstream.usual
    assert doctor(proxy, store)["status"] == "ok"
    assert not store.upstreams.troubles()


def test_doctor_proves_every_model_with_one_token(proxy, store, upstream):
    assert doctor(proxy, store)["status"] == "ok"
    bodies = {seen.body["model"]: seen.body for seen in upstream.seen}
    assert bodies.pop("embedder")["input"] == ["Hi"]
    assert len(bodies) == 11
    assert {body.get("max_tokens") or body["max_completion_tokens"] for body in bodies.values()} == {1}


def test_doctor_finds_the_api_that_an_upstream_has(proxy, store, upstream):
    refusing(upstream, lambda seen: "chat" in seen.path, b"not found", 404)
    told = doctor(proxy, store)["message"]
    # Its table says that it has only Chat Completions.
    assert told.startswith("chatty: The upstream answered 404") and told.count("The upstream serves") == 11


ERRORS = {
    CHAT: {"error": {"code": "overloaded", "message": "The GPU fell over."}},
    MESSAGES: {"type": "error", "error": {"type": "overloaded", "message": "The GPU fell over."}},
    RESPONSES: {
        "type": "response.failed",
        "response": {"error": {"code": "overloaded", "message": "The GPU fell over."}},
    },
}


@pytest.mark.parametrize("api", APIS)
def test_a_streams_error_keeps_its_reason(proxy, key, cast, upstream, api):
    async def script(exchange):
        up_to_the_first_word(exchange)
        exchange.stream(event(ERRORS[api]))

    upstream.script = script
    with pytest.raises(SDK_ERRORS, match="The GPU fell over"):
        ask(proxy, key, api, stream=True)
    assert eventually(lambda: cast.events("call"))[0]["upstream_code"] == "overloaded"


def test_a_class_waits_out_a_retry_after_for_one_turn_each(proxy, cast, store, upstream, pool):
    """The pause is longer than a call may take, so waiting must not count towards that."""
    cast.exercise(live="all", bands={"timeout_seconds": [1, 120]})
    keys = [cast.session(f"s{number}", timeout_seconds=8).api_key for number in range(60)]
    refusals = []

    async def script(exchange):
        if refusals and time.monotonic() > refusals[0] + 9.9:
            return await upstream.usual(exchange)
        refusals.append(time.monotonic())
        return exchange.send({"error": {"code": "rate_limit_exceeded"}}, 429, retry_after=10)

    upstream.script = script
    assert all(pool.map(lambda key: ask(proxy, key, CHAT, False, model="small").text, keys))
    assert [store.sessions.status(key)["turns_used"] for key in keys] == [1] * 60
    assert [call["outcome"] for call in cast.events("call")] == ["ok"] * 60
    assert 1 <= len(refusals) <= 2  # the upstream's slots


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "10"}, 10),
        ({"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
    ],
)
def test_retry_after_is_read_in_each_of_its_forms(headers, seconds):
    assert refused(Complaint(429, "", ""), "", "", lambda name: headers.get(name, "")).seconds == seconds


def test_doctor_names_the_keys_variable_and_never_quotes_the_key(proxy, store, upstream):
    upstream.script = sends({"error": {"code": CLASS_KEY, "message": f"Bad key {CLASS_KEY[:12]}***"}}, 401)
    told = doctor(proxy, store)["message"]
    assert "Check FIRST_KEY" in told and CLASS_KEY[:12] not in told


def test_a_class_is_served_by_a_proxy_started_with_few_open_files(start_proxy, cast, upstream, hold):
    """256 is macOS's limit, and each call in flight holds two sockets."""
    cast.exercise(live="all")
    keys = [cast.session(f"s{number}").api_key for number in range(150)]
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        started = start_proxy(upstream_slots=len(keys))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    with started, ThreadPoolExecutor(len(keys)) as students:
        replies = students.map(started.call, keys)
        try:
            eventually(lambda: upstream.stats["active"] == len(keys))
        finally:
            hold.release()
        assert [reply.status_code for reply in replies] == [200] * len(keys)
