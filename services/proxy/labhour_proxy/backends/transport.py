"""HTTP to one upstream. geventhttpclient connects, tunnels, pools and parses.

Its own client is passed by, since that hands a body over only in blocks of a fixed size, and a stream's
events must not wait for one to fill.
"""

import base64
import select
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import certifi
from geventhttpclient.connectionpool import ConnectionPool, SSLConnectionPool
from geventhttpclient.response import HTTPParseError, HTTPResponse

from labhour_core.limits import KIB

# Under the shortest timeout_seconds of the default bands, so that an upstream that is down says so.
_CONNECT_SECONDS = 4
# The class's slots bound the connections.
_ANY_NUMBER = 2**20

TRANSPORT_ERRORS = (OSError, HTTPParseError, RuntimeError)
"""RuntimeError is an outbound proxy's refusal."""


class _Pool(ConnectionPool):
    def after_connect(self, sock: Any) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _is_socket_alive(self, sock: Any) -> bool:
        """With poll, since select cannot see a descriptor above 1,023."""
        poll = select.poll()
        poll.register(sock, select.POLLIN)
        return not poll.poll(0)


class _SecurePool(SSLConnectionPool, _Pool):
    pass


class UpstreamReply(HTTPResponse):
    def __init__(self, pool: ConnectionPool) -> None:
        super().__init__()
        self._pool = pool
        self._socket: Any = pool.get_socket()
        self._arrived: list[bytes] = []

    def ask(self, request: bytes, on_sent: Callable[[], None] | None) -> None:
        self._socket.sendall(request)
        if on_sent:
            on_sent()
        while not self.headers_complete or self.status_code < 200:
            self._receive()

    def header(self, name: str) -> str:
        value = self.get(name)
        return value if isinstance(value, str) else ""

    def packets(self) -> Iterator[bytes]:
        """The body as it arrives."""
        while self._arrived or not self.message_complete:
            if self._arrived:
                packet, self._arrived = b"".join(self._arrived), []
                yield packet
            else:
                self._receive()

    def close(self) -> None:
        """A reply that was read to its end gives its connection back. Any other is hung up on."""
        (self._pool.release_socket if self.should_close() else self._pool.return_socket)(self._socket)

    def _receive(self) -> None:
        data = self._socket.recv(64 * KIB)
        self.feed(data)
        if not data and not self.message_complete:
            raise ConnectionResetError

    def _on_body(self, buf: bytearray) -> None:
        self._arrived.append(bytes(buf))


class Transport:
    def __init__(self, url: str, proxy: str | None, authorities: Path | None) -> None:
        target, via = urlsplit(url), urlsplit(proxy or url)
        secure = target.scheme == "https"
        host, port = target.hostname or "", target.port or (443 if secure else 80)
        first_hop = (via.hostname or "", via.port or 80) if proxy else (host, port)
        login = [unquote(via.username), unquote(via.password or "")] if proxy and via.username else []
        options: dict[str, Any] = {
            "size": _ANY_NUMBER,
            "connection_timeout": _CONNECT_SECONDS,
            "network_timeout": None,
            "use_proxy": bool(proxy),
            **dict(zip(("proxy_user", "proxy_password"), login, strict=False)),
        }
        if secure:
            options["ssl_context_factory"] = lambda cafile: _trusting(authorities)
        self._pool = (_SecurePool if secure else _Pool)(*first_hop, host, port, **options)

        authority = target.netloc.rpartition("@")[2].encode("idna").decode()
        self._prefix = quote(target.path.rstrip("/"), safe="/%:@")
        self._query = f"?{quote(target.query, safe='=&%/:')}" if target.query else ""
        self._head = f"Host: {authority}\r\nUser-Agent: labhour\r\nAccept-Encoding: identity\r\n"
        if proxy and not secure:
            self._prefix = f"http://{authority}{self._prefix}"
            if login:
                token = base64.b64encode(":".join(login).encode()).decode()
                self._head += f"Proxy-Authorization: Basic {token}\r\n"

    def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        on_sent: Callable[[], None] | None = None,
    ) -> UpstreamReply:
        """Returns when the reply's headers have come. The caller closes it."""
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items() if value.isprintable()])
        head = (
            f"{method} {self._prefix}{path}{self._query} HTTP/1.1\r\n{self._head}{lines}"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        reply = UpstreamReply(self._pool)
        try:
            reply.ask(head.encode() + body, on_sent)
        except BaseException:
            reply.close()
            raise
        return reply


def _trusting(authorities: Path | None) -> ssl.SSLContext:
    """The machine's authorities, Mozilla's and the instructor's own."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    if authorities:
        context.load_verify_locations(authorities)
    return context
