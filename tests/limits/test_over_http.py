"""What no class would send, at every route that reads a body. Each limit's own test is beside its code."""

import io
import json
import socket
import zipfile
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import requests

from labhour_console.api import OPERATIONS
from labhour_core import limits
from labhour_core.release import VERSION
from tests.faults import crowd
from tests.helpers import envelope

EXERCISE = "limits"
BAD_VALUES = {
    "NaN": b"NaN",
    "a lone surrogate": rb'"\ud800"',
    "a huge integer": b"9" * 5000,
    "a huge exponent": b"1e999",
    "deep nesting": b"[" * 5000 + b"]" * 5000,
    "bytes that are no text": b'"\xff\x00\x81"',
}


@pytest.fixture(scope="module")
def key(stack):
    stack.open("two-clock", EXERCISE)
    return stack.enrol("limits-1")["limits-1"]


def post(url, key, body):
    headers = {"Authorization": f"Bearer {key}", "User-Agent": f"labhour/{VERSION}"}
    return requests.post(url, data=body, headers=headers, timeout=30)


@pytest.fixture(scope="module")
def routes(stack, key):
    """Each route that reads JSON, its key, and a field that it reads."""
    session = post(f"{stack.proxy_url}/v1/sessions", key, json.dumps(envelope(EXERCISE))).json()
    models = ("chat/completions", "responses", "messages", "messages/count_tokens")
    return [
        (f"{stack.proxy_url}/v1/sessions", key, "exercise_id"),
        *((f"{session['base_url']}/{path}", session["api_key"], "model") for path in models),
        (f"{session['tools_url']}/inventory/lookup", "", "sku"),
        (f"{session['tools_url']}/mcp", "", "method"),
        (f"{stack.url}/api/instructor/add_student", stack.key, "name"),
    ]


@pytest.mark.parametrize("kind", BAD_VALUES)
def test_a_value_that_json_should_not_hold_is_refused_everywhere(routes, kind):
    for url, key, field in routes:
        reply = post(url, key, b'{"%b": %b}' % (field.encode(), BAD_VALUES[kind]))
        assert reply.status_code in (400, 422), (url, reply.text)
        assert "message" in reply.text


def test_a_body_past_its_limit_is_refused_everywhere(stack, routes, key):
    uploads = [(f"{stack.url}/api/exercises/{EXERCISE}/submissions", key, "")]
    uploads.append((f"{stack.url}/api/instructor/roster", stack.key, ""))
    for url, own_key, _ in routes + uploads:
        reply = post(url, own_key, b" " * (limits.PACKET_BYTES + 1))
        assert (reply.status_code, "KiB" in reply.text) == (413, True), url


@pytest.mark.parametrize("arguments", [[], {"course": 1}, {"unheard_of": 1}, {"student": [], "exercise": {}}])
def test_an_operation_refuses_arguments_that_are_not_its_own(stack, arguments):
    for operation in OPERATIONS:
        reply = post(f"{stack.url}/api/instructor/{operation.__name__}", stack.key, json.dumps(arguments))
        assert reply.status_code == 400, (operation, reply.text)


def zipped(entries):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "packet",
    [
        lambda: b"PK\x03\x04 and then no zip",
        lambda: zipped({"../matrix.json": "{}"}),
        lambda: zipped({"matrix.json": b" " * 100 * limits.MIB}),
        lambda: zipped({str(number): "" for number in range(limits.PACKET_ENTRIES + 1)}),
    ],
)
def test_a_zip_that_is_unsafe_or_past_a_limit_is_refused_and_not_stored(stack, key, packet):
    before = len(stack.ledger("--exercise", EXERCISE))
    reply = post(f"{stack.url}/api/exercises/{EXERCISE}/submissions", key, packet())
    assert reply.status_code in (400, 413) and reply.json()["error"]["message"]
    assert len(stack.ledger("--exercise", EXERCISE)) == before


@pytest.mark.parametrize("kind", BAD_VALUES)
def test_a_packet_with_such_a_value_fails_and_is_no_error(stack, key, kind):
    packet = crowd.reference_packet("two-clock", **{"matrix.json": b'{"rows": %b}' % BAD_VALUES[kind]})
    assert crowd.verdict_of(stack, key, crowd.submit(stack, key, EXERCISE, packet))["verdict"] == "fail"


def test_idle_and_slow_connections_to_the_console_and_tools_stall_no_one(stack, key):
    with ExitStack() as held:
        for url in (stack.url, stack.tools_url):
            for start in (b"", b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{", b"GET /") * 50:
                held.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port))).sendall(start)
        assert requests.get(f"{stack.tools_url}/healthz", timeout=20).ok
        packet = crowd.reference_packet("two-clock")
        assert crowd.verdict_of(stack, key, crowd.submit(stack, key, EXERCISE, packet))["verdict"] == "pass"
