"""The tools over MCP: stateless JSON-RPC with plain JSON replies, with or without a handshake."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from labhour_core.jsonio import compact
from labhour_core.lab import Tool
from labhour_tools.fixtures import Result

Json = dict[str, Any]

PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_UNKNOWN_METHOD = -32601
_INVALID_PARAMS = -32602

_STATELESS_VERSION = "2026-07-28"
_HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_CAPABILITIES: Json = {"capabilities": {"tools": {}}}
_SERVER = {"name": "labhour", "version": version("labhour")}
_NEVER_CACHED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def failure(request_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def answer(message: Any, tools: Sequence[Tool], run: Callable[[Tool, Any], Result]) -> Json | None:
    """The reply to one message, or None for a notification."""
    if not isinstance(message, dict) or not isinstance(message.get("params") or {}, dict):
        return failure(None, _INVALID_REQUEST, "Send one JSON-RPC object, whose params are an object.")
    if "id" not in message:
        return None
    params = message.get("params") or {}
    match message.get("method"):
        case "server/discover":
            meta = {"_meta": {"io.modelcontextprotocol/serverInfo": _SERVER}}
            result = {"supportedVersions": [_STATELESS_VERSION], **_CAPABILITIES, **_NEVER_CACHED, **meta}
        case "initialize":
            asked = params.get("protocolVersion")
            agreed = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[0]
            result = {"protocolVersion": agreed, "serverInfo": _SERVER, **_CAPABILITIES}
        case "ping":
            result = {}
        case "tools/list":
            result = {"tools": [_described(tool) for tool in tools], **_NEVER_CACHED}
        case "tools/call":
            tool = next((tool for tool in tools if params.get("name") in (tool.wire_name, tool.name)), None)
            if tool is None:
                names = ", ".join(tool.wire_name for tool in tools) or "none"
                return failure(message["id"], _INVALID_PARAMS, f"No tool has that name. There are: {names}.")
            result = _called(run(tool, params.get("arguments") or {}))
        case _:
            return failure(message["id"], _UNKNOWN_METHOD, "This server has only tools/list and tools/call.")
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def _described(tool: Tool) -> Json:
    """By its wire name, since frameworks hand the name on to a model."""
    schema = {"type": "object", **tool.parameters}
    return {"name": tool.wire_name, "description": tool.description, "inputSchema": schema}


def _called(result: Result) -> Json:
    structured = {"structuredContent": result.body} if isinstance(result.body, dict) else {}
    text = {"type": "text", "text": compact(result.body)}
    return {"resultType": "complete", "content": [text], "isError": result.status >= 400, **structured}
