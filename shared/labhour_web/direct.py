"""Routes that are served without Flask's request context, which took a quarter of a model call's time.

Their views use labhour_web.app's functions, and never Flask's `request`. No hook of the app runs for them,
but its error handlers do.
"""

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, request

View = Callable[[], WSGIApplication]

_direct: ContextVar[WSGIEnvironment | None] = ContextVar("direct", default=None)


def current_environ() -> WSGIEnvironment:
    return _direct.get() or request.environ


def json_reply(body: bytes) -> WSGIApplication:
    def send(_: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
        return [body]

    return send


class App(Flask):
    _views: Mapping[str, View] = {}

    def post_directly(self, path: str, view: View) -> None:
        self._views = {**self._views, path: view}
        # So that Flask knows the route, and refuses its other methods.
        self.add_url_rule(path, path, view, methods=["POST"])

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        view = self._views.get(environ["PATH_INFO"])
        if view is None or environ["REQUEST_METHOD"] != "POST":
            return super().wsgi_app(environ, start_response)
        environ["labhour.route"] = environ["PATH_INFO"]
        token = _direct.set(environ)
        try:
            reply = view()
        except Exception as error:
            with self.request_context(environ):
                try:
                    reply = self.make_response(self.handle_user_exception(error))
                except Exception as unhandled:
                    reply = self.handle_exception(unhandled)
        finally:
            _direct.reset(token)
        return reply(environ, start_response)
