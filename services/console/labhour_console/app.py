"""The console: JSON routes for the command, and pages for browsers."""

import threading

from flask import Flask, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from labhour_console.api import api
from labhour_console.course import Course
from labhour_console.lti.worker import keep_running
from labhour_console.pages import add_pages
from labhour_console.pages.page import as_refused
from labhour_core.errors import Refusal, Unchecked
from labhour_core.settings import Settings
from labhour_grader.checking.grading import lab_mistakes
from labhour_store import Store, StoreError
from labhour_store.work.labs import Labs
from labhour_web.app import base_app, note

_KEY_CHARS = 20


def create_app(settings: Settings | None = None) -> Flask:
    settings = settings or Settings.from_env()
    if len(settings.key.get_secret_value()) < _KEY_CHARS:
        raise Refusal(
            "invalid_setting",
            f"LABHOUR_KEY must be the instructor's key, of {_KEY_CHARS} characters or more.",
        )
    store = Store.open(settings)
    app = base_app("console", store.check, static_folder="static")
    app.extensions["labhour"] = Course(settings, store, Labs(store, settings.labs, lab_mistakes))
    app.register_blueprint(api)
    add_pages(app, settings)
    for kind in (Refusal, Unchecked, StoreError, HTTPException):
        app.register_error_handler(kind, _answer)
    return app


def served_app() -> Flask:
    """With the worker that sends scores to an LMS, once the class has one."""
    app = create_app()
    threading.Thread(target=keep_running, args=(app.extensions["labhour"].store,), daemon=True).start()
    return app


def _refusal(error: Exception) -> Refusal:
    if not isinstance(error, HTTPException):
        return as_refused(error)
    return Refusal(error.name.lower().replace(" ", "_"), error.description or error.name, error.code or 500)


def _answer(error: Exception) -> ResponseReturnValue:
    refusal = _refusal(error)
    note(code=refusal.code)
    if not request.path.startswith(f"{api.url_prefix}/"):
        return render_template("refused.html", refusal=refusal), refusal.status
    return {"error": {"code": refusal.code, "message": refusal.message, **refusal.details}}, refusal.status
