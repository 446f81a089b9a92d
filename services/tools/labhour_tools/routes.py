"""Tools over HTTP. A path is `[/s/<session_id>][/faults/<fault>]` and then a tool's route, or `/mcp`.

With neither, a GET lists the tools.
"""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import Tool
from labhour_core.limits import TOOL_REQUEST_BYTES
from labhour_tools import fixtures, mcp, mcp_http
from labhour_tools.fixtures import ToolResult
from labhour_web.app import base_app, note, read_utf8_json

_PATH = re.compile(rf"(?:/s/([^/]+))?(?:/faults/({'|'.join(fixtures.FAULTS)})(?=/|$))?(.*)", re.DOTALL)


class Scope(NamedTuple):
    """The labs whose tools a request may call."""

    labs: Sequence[Lab]
    record: Callable[[str, Any, ToolResult, float], None] | None = None
    """Takes a call's name, arguments, result and milliseconds."""

    def tools(self) -> list[Tool]:
        """Those that have a route. Where labs share a name or a route, the first lab's comes first."""
        return [tool for lab in self.labs for tool in lab.spec.tools if tool.route]

    def offered(self) -> list[Tool]:
        """Those that a model is told of, each name once."""
        offered: dict[str, Tool] = {}
        for tool in self.tools():
            if tool.offered:
                offered.setdefault(tool.wire_name, tool)
        return list(offered.values())

    def run(self, tool: Tool, args: Any, fault: str | None) -> ToolResult:
        started = time.monotonic()
        result = fixtures.run(tool, args, fault)
        note(tool=tool.name)
        if self.record:
            self.record(tool.name, args, result, round((time.monotonic() - started) * 1000, 1))
        return result


class WorldScope(NamedTuple):
    """A world's tools, for one episode."""

    served: Sequence[Tool]
    call: Callable[[str, Any], ToolResult]
    """Takes a tool's name and the arguments."""

    def tools(self) -> list[Tool]:
        return list(self.served)

    def offered(self) -> list[Tool]:
        return self.tools()

    def run(self, tool: Tool, args: Any, fault: str | None) -> ToolResult:
        note(tool=tool.name)
        if fault == "slow":
            time.sleep(tool.slow_ms / 1000)
        return fixtures.run(tool, args, fault) if fault == "500" else self.call(tool.name, args)


AnyScope = Scope | WorldScope


def tools_app(scope_of: Callable[[str | None], AnyScope], check_health: Callable[[], None]) -> Flask:
    """`scope_of` takes the path's session id, if it has one."""
    app = base_app("tools", check_health)
    app.register_error_handler(Refusal, refusal_reply)
    app.register_error_handler(HTTPException, _http_error_reply)

    @app.route("/", defaults={"path": ""}, methods=["GET", "POST"])
    @app.route("/<path:path>", methods=["GET", "POST"])
    def call(path: str) -> Response:
        session_id, fault, rest = _PATH.findall(f"/{path}")[0]
        admit, route = partial(scope_of, session_id or None), "/" + rest.strip("/")
        if request.method != "POST":
            return _listing(admit()) if route == "/" else _http_error_reply(MethodNotAllowed())
        return _over_mcp(admit, fault) if route == "/mcp" else _over_http(admit(), route, fault)

    return app


def session_in_path() -> str:
    return str(_PATH.findall(request.path)[0][0])


def _listing(scope: AnyScope) -> Response:
    """By wire name, since an agent hands the name on to a model."""
    tools = [
        {
            "name": tool.wire_name,
            "description": tool.description,
            "parameters": tool.parameters,
            "route": tool.route,
        }
        for tool in scope.offered()
    ]
    return _reply(200, {"tools": tools})


def _over_http(scope: AnyScope, route: str, fault: str | None) -> Response:
    tool = next((tool for tool in scope.tools() if tool.route == route), None)
    if tool is None:
        routes = ", ".join(dict.fromkeys([*(str(tool.route) for tool in scope.tools()), "/mcp"]))
        raise Refusal("unknown_route", f"No tool has this route. There are: {routes}.", 404)
    return _reply(*scope.run(tool, read_utf8_json(TOOL_REQUEST_BYTES), fault))


def _over_mcp(admit: Callable[[], AnyScope], fault: str | None) -> Response:
    def admitted() -> tuple[list[Tool], mcp.Run]:
        scope = admit()
        return scope.offered(), partial(scope.run, fault=fault)

    status, body = mcp_http.answer(admitted)
    return Response(status=status) if body is None else _reply(status, body)


def _reply(status: int, body: Any) -> Response:
    return Response(compact(body), status, content_type="application/json")


def refusal_reply(refusal: Refusal) -> Response:
    note(code=refusal.code)
    reply = _reply(refusal.status, {"error": refusal.code, "message": refusal.message, **refusal.details})
    if refusal.status in (429, 503):
        reply.headers["Retry-After"] = "2"
    return reply


def _http_error_reply(error: HTTPException) -> Response:
    if error.code == 500:
        message = "The tool server failed. Give your instructor this reply's X-Request-Id."
        return refusal_reply(Refusal("internal_error", message, 500))
    reply = refusal_reply(Refusal("invalid_request", "POST a tool's arguments as JSON.", error.code or 400))
    reply.headers["Allow"] = "POST"
    return reply
