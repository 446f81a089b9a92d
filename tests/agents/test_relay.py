"""The relay, between a socket of the test's and a small server that notes what reaches it."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from labhour_core.limits import MODEL_REQUEST_BYTES
from labhour_grader.agents.relay import CONNECTIONS, AgentRelay, Target
from tests.helpers import eventually, free_ports


class Noting(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.path, dict(self.headers), body))
        if body == b"wait":
            self.server.seen.append(("hung up", self.rfile.read()))
        else:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nanswered")


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Noting) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def relay(server):
    server.seen, server.faults = [], []
    relay = AgentRelay(
        Target("own", "the-key", server.server_address, server.server_address), server.faults.append
    )
    yield relay
    relay.close()


def connected(relay):
    ours, theirs = socket.socketpair()
    relay.serve(theirs)
    return ours


def post(relay, path, body=b"{}", headers=None):
    with connected(relay) as agent, agent.makefile("rb") as reply:
        headers = f"Content-Length: {len(body)}" if headers is None else headers
        agent.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body)
        return reply.read()


@pytest.mark.parametrize("path", ["/v1/messages?beta=true", "/v1/embeddings", "/s/own", "/s/own/mcp/"])
def test_its_own_routes_get_the_sessions_key_and_no_header_that_matters(relay, server, path):
    headers = (
        "Content-Length: 2\r\nAuthorization: Bearer x\r\nX-Api-Key: x\r\nX-Forwarded-For: x\r\nAccept: a"
    )
    assert post(relay, path, headers=headers).endswith(b"answered")
    [(seen, passed, body)] = server.seen
    assert (seen, body, passed["Authorization"], passed["accept"]) == (path, b"{}", "Bearer the-key", "a")
    assert "x" not in passed.values()


@pytest.mark.parametrize(
    "path",
    [
        *(
            "/v1/sessions",
            "/internal/upstream",
            "/v1/episodes/own/end",
            "/v1/attempts/1/end",
            "/",
            "/get_order",
        ),
        *("/s/other/get_order", "/s/owner/get_order", "/s/own/../other/get_order", "/s/own/%2e%2e/other"),
        *("/v1/models/../sessions", "http://example.invalid/v1/messages"),
    ],
)
def test_no_other_route_is_passed_on(relay, server, path):
    assert b"unknown_route" in post(relay, path)
    assert server.seen == []


def test_a_second_request_cannot_ride_on_the_first(relay, server):
    post(relay, "/s/own/a", b"{}POST /v1/sessions HTTP/1.1\r\n\r\n", "Content-Length: 2")
    post(relay, "/s/own/b", b"2\r\n{}\r\n0\r\n\r\n", "Transfer-Encoding: chunked")
    assert [(path, body) for path, _, body in server.seen] == [("/s/own/a", b"{}"), ("/s/own/b", b"{}")]


def test_what_is_too_large_or_too_many_is_refused(relay, server):
    assert b"request_too_large" in post(relay, "/v1/messages", b"x" * (MODEL_REQUEST_BYTES + 1))
    relay.close()
    held = [connected(relay) for _ in range(CONNECTIONS + 1)]
    assert held[-1].recv(1) == b""
    for each in held:
        each.close()
    assert (server.seen, server.faults) == ([], [])


@pytest.mark.parametrize("path", ["/v1/messages", "/s/own/a"])
def test_the_agents_clock_stops_for_as_long_as_it_waits_on_the_class(relay, server, path):
    assert relay.waited() == 0
    with connected(relay) as agent:
        agent.sendall(f"POST {path} HTTP/1.1\r\nContent-Length: 4\r\n\r\nwait".encode())
        eventually(lambda: server.seen)
        first = relay.waited()
        assert 0 < first < relay.waited()
    eventually(lambda: ("hung up", b"") in server.seen)
    eventually(lambda: first < relay.waited() == relay.waited())


def test_a_service_that_is_away_is_our_fault():
    nobody, faults = ("127.0.0.1", *free_ports(1)), []
    relay = AgentRelay(Target("own", "the-key", nobody, nobody), faults.append)
    assert b" 503 " in post(relay, "/v1/messages")
    assert [fault.blame for fault in faults] == ["stack"]


def test_a_service_that_hangs_up_on_what_it_was_sent_is_not():
    with socket.create_server(("127.0.0.1", 0)) as rude:
        threading.Thread(target=lambda: rude.accept()[0].close()).start()
        faults, address = [], rude.getsockname()
        relay = AgentRelay(Target("own", "the-key", address, address), faults.append)
        assert b" 503 " in post(relay, "/v1/models", b"x" * (MODEL_REQUEST_BYTES - 1))
    assert faults == []
