"""What a student sends never looks like a fault of upstream's, nor the reverse."""

import asyncio
import time

import pytest
import requests

from labhour_proxy.backends.faults import Complaint, refused
from tests.helpers import eventually
from tests.mock_upstream import chunk, event
from tests.proxy.rig import APIS, body_for, code_of
from tests.proxy.sdks import ask
from tests.proxy.several.test_providers import refusing
from tests.proxy.test_upstream import one_word_then_silence, sends

CHAT, RESPONSES, MESSAGES = APIS


def ending(cast):
    call = eventually(lambda: cast.events("call"))[-1]
    return call["outcome"], call.get("blame")


def gemini(quota, delay):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]
    return [{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota.", "details": details}}]


OF_THE_REQUEST = {
    "OpenRouter's moderation": (403, {"code": 403, "message": "No.", "metadata": {"flagged_input": "x"}}),
    "the same, once it has begun": (200, {"code": 403, "message": "m requires moderation on OpenAI."}),
    "Azure's filter": (400, {"code": "content_filter", "message": "The response was filtered."}),
    "over a minute's tokens": (429, {"code": "rate_limit_exceeded", "message": "Request too large for m"}),
    "Responses' context": (200, {"code": "context_length_exceeded", "message": "Your input is too long."}),
    "vLLM in a stream": (200, {"code": 400, "type": "BadRequestError", "message": "Bad grammar."}),
    "llama.cpp's template": (500, {"code": 500, "message": "\n---\nError: Jinja Exception: roles alternate"}),
    "llama.cpp's images": (500, {"code": 500, "message": "image input is not supported - hint: mmproj"}),
    "words that are quoted": (400, {"message": "Invalid role: m does not support tools"}),
}


@pytest.mark.parametrize(("status", "error"), OF_THE_REQUEST.values(), ids=OF_THE_REQUEST)
def test_a_request_that_upstream_refuses_is_the_students_to_mend(
    proxy, key, cast, store, upstream, status, error
):
    upstream.script = sends({"error": error}, status)
    reply = proxy.call(key, model="small")
    assert (reply.status_code, code_of(reply), reply.headers["x-should-retry"]) == (
        400,
        "request_rejected",
        "false",
    )
    assert (ending(cast), cast.events("call")[0]["dollars"]) == (("rejected", "request"), 0)
    assert (store.upstreams.troubles(), store.upstreams.holds(), len(upstream.seen)) == ([], {}, 1)


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (403, "<html>Blocked</html>"),
        (404, "No endpoints found"),
        (400, "Unknown max_tokens max_completion_tokens"),
    ],
)
def test_a_refusal_that_could_be_eithers_is_put_to_the_test(proxy, key, cast, store, upstream, status, said):
    refusing(upstream, lambda seen: b"DROP TABLE" in seen.raw, {"error": {"message": said}}, status)
    assert code_of(proxy.call(key, text="DROP TABLE", model="small")) == "request_rejected"
    assert (ending(cast), store.upstreams.troubles()) == (("rejected", "request"), [])
    assert cast.events("call")[0]["dollars"] > 0  # For the greeting.
    upstream.script = sends({"error": {"message": said}}, status)
    # What cannot be translated is not blamed either, where Chat Completions would have failed too.
    assert (
        code_of(proxy.call(key, CHAT if status == 400 else MESSAGES, model="small", top_k=1))
        == "upstream_error"
    )
    assert ending(cast) == ("upstream_error", "upstream")


def test_a_401_that_the_students_own_header_caused_is_no_bad_key(proxy, key, cast, upstream):
    refusing(upstream, lambda seen: "anthropic-beta" in seen.headers, {"error": "Wrong kind of key."}, 401)
    headers = {"x-api-key": key, "anthropic-beta": "oauth-2025-04-20"}
    reply = requests.post(f"{proxy.url}/v1/messages", json=body_for(MESSAGES, "Hi"), headers=headers)
    assert (code_of(reply), ending(cast)) == ("request_rejected", ("rejected", "request"))


OF_THE_SERVER = {
    "vLLM with no parser": (
        400,
        {"error": {"message": '"auto" tool choice requires --enable-auto-tool-choice'}},
    ),
    "llama.cpp with no jinja": (500, {"error": {"message": "tools param requires --jinja flag"}}),
    "Ollama's model": (400, {"error": {"message": "registry.ollama.ai/library/m:1b does not support tools"}}),
    "Azure's deployment": (404, {"error": {"code": "DeploymentNotFound", "message": "It does not exist."}}),
    "Azure's model": (400, {"error": {"code": "OperationNotSupported", "message": "It does not work."}}),
    "Gemini's day": (429, gemini("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "20s")),
}


@pytest.mark.parametrize(("status", "body"), OF_THE_SERVER.values(), ids=OF_THE_SERVER)
def test_what_only_the_instructor_can_mend_is_not_put_on_the_student(
    proxy, key, cast, store, upstream, status, body
):
    upstream.script = sends(body, status)
    assert "not your doing" in proxy.call(key, model="small").text
    assert (ending(cast), store.sessions.status(key)["turns_used"]) == (("upstream_error", "upstream"), 0)
    assert [trouble.model for trouble in store.upstreams.troubles()] == ["small"]


@pytest.mark.parametrize(
    ("status", "body", "times"), [(429, {}, 2), (529, {}, 1), (200, {"error": {"code": 429}}, 1)]
)
def test_a_bare_429_holds_the_queue_and_costs_nothing(proxy, key, cast, store, upstream, status, body, times):
    came = []
    refusing(upstream, lambda _: came.append(time.monotonic()) or len(came) <= times, body, status)
    assert ask(proxy, key, CHAT, False, model="small").text
    assert came[-1] - came[0] >= 2**times - 1.1
    assert (len(cast.events("call")), store.sessions.status(key)["turns_used"]) == (1, 1)


def test_geminis_delay_is_read_from_its_body():
    complaint = Complaint.read(429, gemini("GenerateRequestsPerMinutePerProjectPerModel", "37.5s"), "")
    assert refused(complaint, "", "", lambda _: "").seconds == 37.5


def test_a_stream_that_is_cut_at_its_cap_is_no_fault_of_upstreams(proxy, key, cast, upstream):
    upstream.script = lambda exchange: exchange.answer(["word "] * 100)
    assert ask(proxy, key, CHAT, True, model="small", cap=5).capped
    assert ending(cast) == ("truncated", "request")


@pytest.mark.parametrize("last", [b"", chunk({}, "error") + b"data: [DONE]\n\n", event({"error": "Down."})])
def test_a_stream_that_fails_is_upstreams_fault(proxy, key, cast, upstream, last):
    async def script(exchange):
        exchange.stream(chunk({"content": "Once"}) + last)

    upstream.script = script
    assert code_of(proxy.call(key, model="small", stream=True)) == "upstream_error"
    assert ending(cast) == ("truncated", "upstream")


@pytest.mark.parametrize(("labs_seconds", "blame"), [(1, "upstream"), (120, "request")])
def test_a_timeout_is_upstreams_unless_the_session_allowed_less_than_its_lab(
    proxy, cast, upstream, labs_seconds, blame
):
    cast.exercise(live="all", bands={"timeout_seconds": [1, labs_seconds]})
    upstream.script = one_word_then_silence
    reply = proxy.call(cast.session(timeout_seconds=1).api_key, model="small")
    assert (code_of(reply), reply.headers["x-should-retry"]) == ("call_timed_out", "false")
    assert ending(cast) == ("timed_out", blame)


def test_a_client_that_stops_reading_is_to_blame_for_its_timeout(proxy, cast, upstream):
    async def floods(exchange):
        for _ in range(8):
            exchange.stream(event({"choices": [], "padding": "x" * 1_000_000}))
        await asyncio.Future()

    cast.exercise(live="all", bands={"timeout_seconds": [1, 2]})
    upstream.script = floods
    with proxy.raw_call(cast.session(timeout_seconds=2).api_key, model="small", stream=True):
        assert ending(cast) == ("timed_out", "request")
