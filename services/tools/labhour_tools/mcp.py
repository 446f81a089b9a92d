"""The tools over MCP: what each method answers, with or without a handshake. No state is kept."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from labhour_core.inputs.jsonio import compact
from labhour_core.labs.lab import Tool
from labhour_tools.fixtures import ToolResult

Json = dict[str, Any]
Run = Callable[[Tool, Any], ToolResult]

UNKNOWN_METHOD = -32601
INVALID_PARAMS = -32602

STATELESS_VERSION = "2026-07-28"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
VERSIONS = (STATELESS_VERSION, *HANDSHAKE_VERSIONS)

_CAPABILITIES: Json = {"capabilities": {"tools": {}}}
_SERVER = {"name": "labhour", "version": version("labhour")}
_COMPLETE = {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": _SERVER}}
_NEVER_CACHED = {**_COMPLETE, "ttlMs": 0, "cacheScope": "private"}


class RpcError(Exception):
    """A JSON-RPC error, and the HTTP status that it goes with."""

    def __init__(self, code: int, message: str, status: int = 400, **data: Any) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})
        self.status = status


def result_of(method: str, params: Json, stateless: bool, tools: Sequence[Tool], run: Run) -> Json:
    match method:
        case "server/discover":
            return {"supportedVersions": VERSIONS, **_CAPABILITIES, **_NEVER_CACHED}
        case "initialize" if not stateless:
            asked = params.get("protocolVersion")
            agreed = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
            return {"protocolVersion": agreed, "serverInfo": _SERVER, **_CAPABILITIES}
        case "ping" if not stateless:
            return {}
        case "tools/list":
            if params.get("cursor"):
                raise RpcError(INVALID_PARAMS, "The list has one page. Send no cursor.", 200)
            return {"tools": [_described(tool) for tool in tools], **_NEVER_CACHED}
        case "tools/call":
            return _called(params, tools, run)
    # To a client that shook hands, a 404 would say that its session has ended.
    status = 404 if stateless else 200
    raise RpcError(UNKNOWN_METHOD, "This server has only tools/list and tools/call.", status)


def _described(tool: Tool) -> Json:
    """By its wire name, since frameworks hand the name on to a model."""
    schema = _listed(tool.parameters) | {"type": "object"}
    return {"name": tool.wire_name, "description": tool.description, "inputSchema": schema}


def _listed(schema: Json | bool) -> Json:
    """MCP wants each property's schema to be an object. We ask for no argument to be copied to a header."""
    if isinstance(schema, bool):
        return {} if schema else {"not": {}}
    listed = {key: value for key, value in schema.items() if key != "x-mcp-header"}
    if isinstance(properties := schema.get("properties"), dict):
        listed["properties"] = {name: _listed(part) for name, part in properties.items()}
    return listed


def _called(params: Json, tools: Sequence[Tool], run: Run) -> Json:
    tool = next((tool for tool in tools if params.get("name") in (tool.wire_name, tool.name)), None)
    if tool is None:
        names = ", ".join(tool.wire_name for tool in tools) or "none"
        raise RpcError(INVALID_PARAMS, f"No tool has that name. There are: {names}.", 200)
    args = params.get("arguments") or {}
    if not isinstance(args, dict):
        raise RpcError(INVALID_PARAMS, "The arguments must be one JSON object.", 200)
    result = run(tool, args)
    structured = {"structuredContent": result.body} if isinstance(result.body, dict) else {}
    text = {"type": "text", "text": compact(result.body)}
    return {"content": [text], "isError": result.status >= 400, **structured, **_COMPLETE}
