"""An agent's only way out of the sandbox: its own session's model and tool routes.

A request is read whole, checked, and written afresh with the session's key, which the agent never has.
The reply is passed back byte for byte, and ends the connection.
"""

import json
import re
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from werkzeug.serving import DechunkedInput

from labhour_core.limits import BODY_READ_SECONDS, MODEL_REQUEST_BYTES, STALL_SECONDS, TOOL_REQUEST_BYTES
from labhour_episodes.steps import Fault, interrupted

Address = tuple[str, int]

CONNECTIONS = 32
_QUERY = r"(\?[\w=&%.+-]*)?"
_MODEL_ROUTE = re.compile(
    rf"/v1/(chat/completions|responses|messages(/count_tokens)?|embeddings|models(/\w[\w:.-]*)?|session){_QUERY}",
    re.ASCII,
)
_PASSED_HEADERS = re.compile(r"content-type|accept|user-agent|(anthropic|mcp|openai|x-stainless)-[a-z0-9-]+")
# The sandbox asks each second, so a longer silence is this process's own.
_SILENCE_SECONDS = 1.5
# After which waiting counts, so that an agent cannot keep its seat by calling a slow tool for ever.
_MOST_WAITED_SECONDS = 3000


class Target(NamedTuple):
    session_id: str
    api_key: str
    proxy: Address
    tools: Address

    def service_for(self, path: str) -> Address | None:
        if _MODEL_ROUTE.fullmatch(path):
            return self.proxy
        own_tools = rf"/s/{self.session_id}(/[\w-][\w.-]*)*/?{_QUERY}"
        return self.tools if re.fullmatch(own_tools, path, re.ASCII) else None


class AgentRelay:
    def __init__(self, target: Target, record: Callable[[Fault], None]) -> None:
        self.target = target
        self.record = record
        self._lock = threading.Lock()
        self._open: dict[socket.socket, threading.Thread] = {}
        self._requests = 0
        self._waited = 0.0
        self._counted = self._asked = time.monotonic()

    def serve(self, connection: socket.socket) -> None:
        with self._lock:
            if len(self._open) >= CONNECTIONS:
                connection.close()
                return
            self._open[connection] = threading.Thread(target=self._serve, args=(connection,), daemon=True)
            self._open[connection].start()

    def waited(self) -> float:
        """For how long the agent has had a request with the class, which is not its own time."""
        with self._lock:
            now = self._count()
            silence, self._asked = now - self._asked, now
            self._waited += silence if silence > _SILENCE_SECONDS else 0
        if silence > STALL_SECONDS:
            self.record(interrupted("The grader stood still"))
        return min(self._waited, _MOST_WAITED_SECONDS)

    def _count(self, more: int = 0) -> float:
        now = time.monotonic()
        self._waited += now - self._counted if self._requests else 0
        self._counted, self._requests = now, self._requests + more
        return now

    def close(self) -> None:
        with self._lock:
            left = dict(self._open)
        for connection, thread in left.items():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join(BODY_READ_SECONDS)

    @contextmanager
    def timing(self) -> Iterator[None]:
        with self._lock:
            self._count(+1)
        try:
            yield
        finally:
            with self._lock:
                self._count(-1)

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError, ValueError):
                _Request(connection, self)
        finally:
            with self._lock:
                del self._open[connection]


class _Request(BaseHTTPRequestHandler):
    timeout = BODY_READ_SECONDS

    def __init__(self, connection: socket.socket, relay: AgentRelay) -> None:
        self._relay = relay
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        """The proxy and the tool server log what reaches them."""

    def do_POST(self) -> None:
        target, body = self._relay.target, self._body()
        service = target.service_for(self.path)
        if service is None:
            self._refuse(404, "unknown_route", "On the server an agent reaches only its own model and tools.")
        elif len(body) > MODEL_REQUEST_BYTES:
            self._refuse(413, "request_too_large", f"A request is at most {MODEL_REQUEST_BYTES:,} bytes.")
        else:
            # The tool server refuses a larger one all the same, and does not hang up while we are sending.
            with self._relay.timing():
                self._forward(
                    service, body if _MODEL_ROUTE.fullmatch(self.path) else body[: TOOL_REQUEST_BYTES + 1]
                )

    do_GET = do_DELETE = do_POST

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            return DechunkedInput(self.rfile).read(MODEL_REQUEST_BYTES + 1) or b""  # type: ignore[arg-type]
        length = int(self.headers.get("Content-Length", 0))
        return self.rfile.read(min(max(length, 0), MODEL_REQUEST_BYTES + 1))

    def _forward(self, service: Address, body: bytes) -> None:
        passed = {
            name.lower(): " ".join(value.split())
            for name, value in self.headers.items()
            if _PASSED_HEADERS.fullmatch(name.lower()) and len(value) < 1000
        }
        own = {"Host": "localhost", "Connection": "close", "Content-Length": str(len(body))}
        own["Authorization"] = f"Bearer {self._relay.target.api_key}"
        try:
            server = socket.create_connection(service, timeout=BODY_READ_SECONDS)
        except OSError:
            self._relay.record(interrupted("The class's server was away"))
        else:
            # A service may hang up on what it was sent. If it died instead, it says so when it is back.
            with server:
                if _exchange(self.connection, server, _head(self.command, self.path, passed | own) + body):
                    return
        self._refuse(503, "stack_unreachable", "The class's server does not answer.")

    def _refuse(self, status: int, code: str, message: str) -> None:
        body = json.dumps({"error": {"code": code, "message": message}}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _head(method: str, path: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1")


def _exchange(agent: socket.socket, server: socket.socket, request: bytes) -> bool:
    """False if the service gave no reply. An agent that hangs up is hung up for, as on a laptop."""
    server.settimeout(_MOST_WAITED_SECONDS)
    with suppress(OSError):  # It may have answered before it had read all.
        server.sendall(request)
    replied = False
    while agent not in select.select([agent, server], [], [])[0]:
        try:
            data = server.recv(65536)
        except OSError:
            data = b""
        if not data:
            return replied
        replied = True
        agent.sendall(data)
    return True
