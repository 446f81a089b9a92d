"""The login cookie, and the headers that keep a page to itself."""

import hmac
from datetime import timedelta

from flask import Flask, Response, request
from flask_wtf.csrf import CSRFProtect

from labhour_core.limits import LOGIN_SECONDS
from labhour_core.settings import Settings

csrf = CSRFProtect()

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def protect(app: Flask, settings: Settings) -> None:
    # Made from the instructor's key, so that logins outlive a restart and end when that key changes.
    app.secret_key = hmac.digest(settings.key.get_secret_value().encode(), b"browser logins", "sha256")
    app.config.update(
        # A browser shares cookies between a host's ports, and one host may run two classes.
        SESSION_COOKIE_NAME=f"labhour_{settings.console_port}",
        SESSION_COOKIE_HTTPONLY=True,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=(settings.public_console_url or "").startswith("https:"),
        PERMANENT_SESSION_LIFETIME=timedelta(seconds=LOGIN_SECONDS),
        # A page that was opened before class must still work at its end.
        WTF_CSRF_TIME_LIMIT=None,
        # Page checks every form, once it has read it within its limits. The JSON routes take no cookie.
        WTF_CSRF_CHECK_DEFAULT=False,
    )
    csrf.init_app(app)
    app.after_request(_add_headers)


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response
