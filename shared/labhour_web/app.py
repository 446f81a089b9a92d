"""A Flask app with request ids, request logs and `/healthz`. It needs neither Redis nor gevent."""

import logging
import secrets
import select
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
from flask import request
from werkzeug.exceptions import ClientDisconnected
from werkzeug.wsgi import ClosingIterator, get_content_length, get_input_stream

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs import jsonio
from labhour_core.inputs.text import decode
from labhour_core.limits import BODY_READ_SECONDS, KIB, MIB
from labhour_web.commands import refuse_old_command
from labhour_web.direct import App, current_environ

log = logging.getLogger("labhour.request")

_DISCARDED_BYTES = 128 * MIB


def _logged(service: str, inner: WSGIApplication) -> WSGIApplication:
    def outer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.monotonic()
        request_id = environ["labhour.request_id"] = secrets.token_hex(8)

        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None, /) -> Any:
            # The route's pattern, not the path: a path can hold whatever a user pasted, even a key.
            route = environ.get("labhour.route")
            if route != "/healthz" or not status.startswith("200"):
                fields = {
                    "service": service,
                    "request_id": request_id,
                    "method": environ["REQUEST_METHOD"],
                    "route": route,
                    "status": int(status[:3]),
                    "ms": round((time.monotonic() - started) * 1000, 1),
                    **environ.get("labhour.log", {}),
                }
                log.info("request", extra={"fields": fields})
            environ["labhour.refused"] = status >= "400" and not status.startswith("408")
            added = environ.get("labhour.headers", {}).items()
            return start_response(status, [*headers, *added, ("X-Request-Id", request_id)], exc_info)

        reply = inner(environ, start)
        if environ.get("labhour.refused") and "gunicorn.socket" in environ:
            return ClosingIterator(reply, lambda: _read_the_rest(environ["wsgi.input"]))
        return reply

    return outer


def _read_the_rest(body: IO[bytes]) -> None:
    """A client may read its reply only once it has sent all, and loses it if the connection closes first."""
    from gevent import Timeout

    left = _DISCARDED_BYTES
    with suppress(OSError, ValueError), Timeout(BODY_READ_SECONDS, False):  # type: ignore[arg-type]
        while left > 0 and (piece := body.read(64 * KIB)):
            left -= len(piece)


def note(**fields: Any) -> None:
    """Add fields to this request's log line."""
    current_environ().setdefault("labhour.log", {}).update(fields)


def noted(field: str) -> Any:
    return current_environ().get("labhour.log", {}).get(field)


def has_hung_up(client: socket.socket | None) -> bool:
    try:
        return (
            client is not None
            and bool(select.select([client], [], [], 0)[0])
            and not client.recv(1, socket.MSG_PEEK)
        )
    except OSError:
        return True


def add_header(name: str, value: str) -> None:
    """To this request's reply, whatever that turns out to be."""
    current_environ().setdefault("labhour.headers", {})[name] = value


def base_app(service: str, check_health: Callable[[], None], **options: Any) -> App:
    """`check_health` raises a Refusal when the service cannot do its job. `options` go to Flask."""
    options.setdefault("static_folder", None)
    app = App(f"labhour_{service}", **options)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.wsgi_app = _logged(service, app.wsgi_app)  # type: ignore[method-assign, assignment]

    @app.before_request
    def name_route() -> None:
        request.environ["labhour.route"] = request.url_rule and request.url_rule.rule

    app.before_request(refuse_old_command)

    @app.get("/healthz")
    def healthz() -> tuple[dict[str, str], int]:
        try:
            check_health()
        except Refusal as refusal:
            return {"status": refusal.code, "service": service, "message": refusal.message}, 503
        return {"status": "ok", "service": service}, 200

    return app


def bearer_key() -> str:
    """The key in `Authorization: Bearer` or in Anthropic's `x-api-key`, or an empty string."""
    environ = current_environ()
    scheme, _, token = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    key: str = token if scheme.lower() == "bearer" else environ.get("HTTP_X_API_KEY", "")
    return key.strip()


def _body_deadline() -> AbstractContextManager[Any]:
    """`labhour tools` has no gevent, and no client but its own student."""
    if "gunicorn.socket" not in current_environ():
        return nullcontext()
    from gevent import Timeout

    late = Refusal("request_too_slow", "The request took too long to arrive. Send it again.", 408)
    return Timeout(BODY_READ_SECONDS, late)


def _read_up_to(stream: IO[bytes], size: int) -> bytes:
    pieces = []
    while size and (piece := stream.read(size)):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def read_body(limit: int) -> bytes:
    """The request's body, whatever its content type, or `request_too_large`."""
    environ = current_environ()
    length, body = get_content_length(environ), b""
    if (length or 0) <= limit:
        try:
            with _body_deadline():
                body = _read_up_to(get_input_stream(environ), limit + 1 if length is None else length)
        except (OSError, ValueError):
            raise ClientDisconnected from None
    if length is None and (charge := environ.get("labhour.charge_for_bytes")):
        charge(len(body))
    if max(length or 0, len(body)) > limit:
        message = f"The request is too large: the limit is {limit // KIB:,} KiB. Send less."
        raise Refusal("request_too_large", message, 413, limit_bytes=limit)
    return body


def read_json(limit: int) -> Any:
    """A body that a person may have saved as a file, as JSON, or `invalid_request`."""
    try:
        return jsonio.parse(decode(read_body(limit), "The request"), "The request")
    except Unchecked as cause:
        raise Refusal("invalid_request", cause.message) from None


def read_utf8_json(limit: int) -> Any:
    """A body that a program wrote, as JSON, or `invalid_request`. Its API fixes its encoding."""
    body = read_body(limit)
    # msgspec is several times as fast on an agent's history. jsonio has the last word, and says why.
    with suppress(ValueError, RecursionError):
        if jsonio.within_limits(value := msgspec.json.decode(body)):
            return value
    try:
        return jsonio.parse(body.decode().removeprefix("\ufeff"), "The request")
    except UnicodeDecodeError:
        raise Refusal("invalid_request", "The request is not UTF-8. Send uncompressed UTF-8 JSON.") from None
    except Unchecked as cause:
        raise Refusal("invalid_request", cause.message) from None
