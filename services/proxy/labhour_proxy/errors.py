"""Refusals as HTTP replies: the body of the API that was called, and whether to try again."""

from collections.abc import Callable
from typing import Any

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.models.conversation import CHAT, MESSAGES
from labhour_proxy.wire import APIS
from labhour_web.app import note

# Anthropic's SDK sleeps for as long as it is told to.
_RETRY_AFTER_SECONDS = {429: "1", 502: "1", 503: "2"}


def upstream_error(message: str, retry: bool, **details: Any) -> Refusal:
    return Refusal("upstream_error", message, 502, retry=retry, **details)


def broke_off() -> Refusal:
    return upstream_error("The model's server broke off its reply. Try again.", retry=True)


def _retry_headers(refusal: Refusal) -> dict[str, str]:
    retry = refusal.details.get("retry", refusal.status in (408, 429, 503, 504))
    headers = {"x-should-retry": "true" if retry else "false"}
    if retry and refusal.status in _RETRY_AFTER_SECONDS:
        headers["Retry-After"] = _RETRY_AFTER_SECONDS[refusal.status]
    return headers


def refusal_reply(refusal: Refusal) -> Response:
    anthropic = request.path.startswith(f"/v1{MESSAGES.path}") or "anthropic-version" in request.headers
    body = (MESSAGES if anthropic else CHAT).error_body(refusal)
    if request.path == "/v1/sessions":
        body |= {"status": "refused", "errors": [refusal.code], "message": refusal.message, **refusal.details}
    note(code=refusal.code)
    return Response(compact(body), refusal.status, _retry_headers(refusal), content_type="application/json")


def _as_refusal(error: HTTPException) -> Refusal:
    status = error.code or 500
    if status in (404, 405):
        routes = ", ".join(f"POST /v1{wire.path}" for wire in APIS)
        message = (
            f"The proxy has no such route. It serves {routes} and GET /v1/models."
            " OpenAI's base URL ends in /v1, and Anthropic's does not."
        )
        return Refusal("unknown_route", message, status)
    if status >= 500:
        message = "The proxy failed. Give your instructor this reply's X-Request-Id."
        return Refusal("internal_error", message, status)
    return Refusal("invalid_request", "The request could not be read. Send it again.", status)


def handle_errors(app: Flask, on_refusal: Callable[[Refusal], None] = lambda _: None) -> None:
    def reply(refusal: Refusal) -> Response:
        on_refusal(refusal)
        return refusal_reply(refusal)

    app.register_error_handler(Refusal, reply)
    app.register_error_handler(HTTPException, lambda error: reply(_as_refusal(error)))
