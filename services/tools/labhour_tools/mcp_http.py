"""MCP's Streamable HTTP transport, with plain JSON replies: who may send what, in which version."""

import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

from flask import request

from labhour_core.errors import Refusal
from labhour_core.labs.lab import Tool
from labhour_core.limits import MCP_BATCH_MESSAGES, TOOL_REQUEST_BYTES
from labhour_tools import mcp
from labhour_tools.mcp import Json, RpcError, Run
from labhour_web.app import read_utf8_json

Reply = tuple[int, Any]
"""A status and a body, which is None where there is nothing to answer."""
Admit = Callable[[], tuple[Sequence[Tool], Run]]
"""Counts one message against the session's rate, and gives the tools and the way to run them."""

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_HEADER_MISMATCH = -32020
_UNSUPPORTED_VERSION = -32022

_VERSION_HEADER = "MCP-Protocol-Version"
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_BATCH_VERSIONS = (None, "2025-03-26", "2024-11-05")
"""These two predate the header."""
_LOCAL_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_ADDRESS = re.compile(r"([\d.]+|\[[\da-f:]+\])(:\d+)?")


def answer(admit: Admit) -> Reply:
    """The reply to the POST in hand."""
    if _is_foreign(request.headers.get("Origin")):
        error = {"code": _INVALID_REQUEST, "message": "A page from another site may not call these tools."}
        return 403, {"jsonrpc": "2.0", "error": error}
    tools, run = admit()
    try:
        body = read_utf8_json(TOOL_REQUEST_BYTES)
    except Refusal as refusal:
        return _failed(None, RpcError(_PARSE_ERROR, refusal.message, refusal.status))
    if not isinstance(body, list):
        return _one(body, tools, run)
    if why := _no_batch(body):
        return _failed(None, RpcError(_INVALID_REQUEST, why))
    # All are admitted before any is run, so that a refusal hides no result.
    for _ in body[1:]:
        admit()
    replies = [reply for message in body if (reply := _one(message, tools, run)[1])]
    return (200, replies) if replies else (202, None)


def _is_foreign(origin: str | None) -> bool:
    """A name that agrees with Host proves nothing, since a site can point its own name at us."""
    if origin is None or _LOCAL_ORIGIN.fullmatch(origin):
        return False
    return not (_ADDRESS.fullmatch(request.host) and origin.partition("://")[2] == request.host)


def _no_batch(messages: list[Any]) -> str | None:
    if request.headers.get(_VERSION_HEADER) not in _BATCH_VERSIONS:
        return "This version of MCP has no batches. Send each message by itself."
    if not 1 <= len(messages) <= MCP_BATCH_MESSAGES:
        return f"A batch has 1 to {MCP_BATCH_MESSAGES} messages."
    if any(isinstance(message, dict) and message.get("method") == "initialize" for message in messages):
        return "Send initialize by itself, not in a batch."
    return None


def _one(message: Any, tools: Sequence[Tool], run: Run) -> Reply:
    if not isinstance(message, dict):
        return _failed(None, RpcError(_INVALID_REQUEST, "A JSON-RPC message is an object."))
    request_id = message.get("id") if type(message.get("id")) in (str, int) else None
    method, params = message.get("method"), message.get("params") or {}
    try:
        if message.get("jsonrpc", "2.0") != "2.0" or not isinstance(params, dict):
            raise RpcError(_INVALID_REQUEST, "Send JSON-RPC 2.0, with params that are an object.")
        meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
        stateless = _version(meta) == mcp.STATELESS_VERSION
        if method is None and not stateless and message.keys() & {"result", "error"}:
            return 202, None
        if not isinstance(method, str) or ("id" in message and request_id is None):
            raise RpcError(_INVALID_REQUEST, "A request has a method, and an id that is a string or integer.")
        if request_id is None:
            return 202, None
        if stateless:
            _check_stateless(method, params, meta)
        result = mcp.result_of(method, params, stateless, tools, run)
    except RpcError as failure:
        return _failed(request_id, failure)
    return 200, {"jsonrpc": "2.0", "id": request_id, "result": result}


def _version(meta: Json) -> str | None:
    version = request.headers.get(_VERSION_HEADER)
    if meta.get(_VERSION_KEY, version) != version:
        raise _mismatch(_VERSION_HEADER)
    if version not in (None, *mcp.VERSIONS):
        message = "This server does not speak that version of MCP."
        raise RpcError(_UNSUPPORTED_VERSION, message, supported=mcp.VERSIONS, requested=version)
    return version


def _check_stateless(method: str, params: Json, meta: Json) -> None:
    if _VERSION_KEY not in meta or not isinstance(meta.get(_CAPABILITIES_KEY), dict):
        raise RpcError(mcp.INVALID_PARAMS, f"params._meta needs {_VERSION_KEY} and {_CAPABILITIES_KEY}.")
    if request.headers.get("Mcp-Method") != method:
        raise _mismatch("Mcp-Method")
    if method == "tools/call" and isinstance(name := params.get("name"), str):
        encoded = f"=?base64?{b64encode(name.encode()).decode()}?="
        if request.headers.get("Mcp-Name") not in (name, encoded):
            raise _mismatch("Mcp-Name")


def _mismatch(header: str) -> RpcError:
    return RpcError(_HEADER_MISMATCH, f"The {header} header is missing, or is not what the body says.")


def _failed(request_id: str | int | None, failure: RpcError) -> Reply:
    return failure.status, {"jsonrpc": "2.0", "id": request_id, "error": failure.error}
