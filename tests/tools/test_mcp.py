"""What each version's specification asks of a server. Results are checked against the SDK's own schemas."""

import pytest
from mcp_types.methods import validate_server_result

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Catalog
from labhour_core.limits import MCP_BATCH_MESSAGES
from labhour_tools import mcp
from labhour_tools.routes import Scope, tools_app

LATEST = "2026-07-28"
OLDER = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
VERSION = "MCP-Protocol-Version"
CALL = {"name": "inventory_lookup", "arguments": {"sku": "WID-2044", "warehouse": "east"}}
LAB = Catalog().get("two-clock")


class Server:
    def __init__(self):
        self.admissions = 100
        self.calls = []
        self.client = tools_app(self.admit, lambda: None).test_client()

    def admit(self, session_id):
        self.admissions -= 1
        if self.admissions < 0:
            raise Refusal("too_many_calls", "Wait.", 429)
        return Scope([LAB], lambda *call: self.calls.append(call))

    def post(self, body, headers=None):
        return self.client.post("/mcp", json=body, headers={k: v for k, v in (headers or {}).items() if v})

    def ask(self, version, method, params=None, headers=None):
        params, sent = dict(params or {}), {VERSION: version}
        if version not in OLDER:
            meta = {"protocolVersion": version, "clientCapabilities": {}}
            params.setdefault("_meta", {f"io.modelcontextprotocol/{k}": v for k, v in meta.items()})
            sent |= {"Mcp-Method": method, "Mcp-Name": params.get("name")}
        return self.post(message(7, method, params), sent | (headers or {}))


@pytest.fixture
def server():
    return Server()


def message(request_id, method, params=None):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}}


def failure(reply):
    return reply.status_code, reply.json["error"]["code"]


@pytest.mark.parametrize("version", [LATEST, *OLDER])
def test_each_result_fits_its_versions_schema(server, version):
    hello = {"server/discover": {}} if version == LATEST else {"initialize": {"protocolVersion": version}}
    for method, params in (hello | {"tools/list": {}, "tools/call": CALL}).items():
        reply = server.ask(version, method, params)
        assert (reply.status_code, reply.json["id"]) == (200, 7)
        validate_server_result(method, version, reply.json["result"])
        assert reply.json["result"].get("protocolVersion", version) == version
    assert len(server.calls) == 1


def test_a_listed_schema_is_one_that_every_version_takes():
    schema = {"type": ["object"], "properties": {"any": True, "id": {"x-mcp-header": "Id"}, "no": False}}
    tool = LAB.spec.tools[0].model_copy(update={"parameters": schema})
    result = mcp.result_of("tools/list", {}, False, [tool], None)
    expected = {"type": "object", "properties": {"any": {}, "id": {}, "no": {"not": {}}}}
    assert result["tools"][0]["inputSchema"] == expected


@pytest.mark.parametrize(
    ("origin", "host", "status"),
    [
        ("http://localhost:6274", "localhost", 200),
        ("http://192.0.2.7:8765", "192.0.2.7:8765", 200),
        ("http://192.0.2.8:8765", "192.0.2.7:8765", 403),
        ("https://other.example", "localhost", 403),
        ("http://localhost.other.example", "localhost", 403),
        ("http://rebound.example:8765", "rebound.example:8765", 403),
        ("null", "localhost", 403),
    ],
)
@pytest.mark.parametrize("version", [LATEST, OLDER[0]])
def test_a_page_from_another_site_runs_no_tool(server, version, origin, host, status):
    reply = server.ask(version, "tools/call", CALL, {"Origin": origin, "Host": host})
    assert (reply.status_code, len(server.calls)) == (status, status == 200)


def test_an_unknown_version_is_told_which_there_are(server):
    for reply in (
        server.ask("2099-01-01", "tools/list"),
        server.post(message(7, "ping"), {VERSION: "2099-01-01"}),
    ):
        assert failure(reply) == (400, -32022)
        assert reply.json["error"]["data"] == {"supported": [LATEST, *OLDER], "requested": "2099-01-01"}


@pytest.mark.parametrize("header", [VERSION, "Mcp-Method", "Mcp-Name"])
@pytest.mark.parametrize("value", [None, OLDER[0]])
def test_a_header_that_is_missing_or_contradicts_the_body_runs_no_tool(server, header, value):
    assert failure(server.ask(LATEST, "tools/call", CALL, {header: value})) == (400, -32020)
    assert server.calls == []


def test_a_name_may_come_in_base64(server):
    reply = server.ask(LATEST, "tools/call", CALL, {"Mcp-Name": "=?base64?aW52ZW50b3J5X2xvb2t1cA==?="})
    assert reply.json["result"]["isError"] is False


@pytest.mark.parametrize(
    ("version", "method", "params", "expected"),
    [
        (LATEST, "prompts/list", {}, (404, -32601)),
        (LATEST, "initialize", {}, (404, -32601)),
        (LATEST, "ping", {}, (404, -32601)),
        (OLDER[0], "prompts/list", {}, (200, -32601)),
        (LATEST, "tools/list", {"_meta": {}}, (400, -32602)),
        (LATEST, "tools/list", {"cursor": "2"}, (200, -32602)),
        (LATEST, "tools/call", {"name": "other"}, (200, -32602)),
        (OLDER[0], "tools/call", CALL | {"arguments": "sku"}, (200, -32602)),
    ],
)
def test_what_cannot_be_answered_has_its_versions_status_and_code(server, version, method, params, expected):
    reply = server.ask(version, method, params)
    assert (failure(reply), reply.json["id"]) == (expected, 7)


@pytest.mark.parametrize(
    "body",
    [
        5,
        {},
        message(None, "ping"),
        message(True, "ping"),
        message(1, ["ping"]),
        message(1, "ping", 5),
        message(1, "ping") | {"jsonrpc": "1.0"},
        [],
        [message(1, "initialize")],
        [message(1, "ping")] * (MCP_BATCH_MESSAGES + 1),
    ],
)
def test_what_is_no_json_rpc_request_is_a_400(server, body):
    assert failure(server.post(body)) == (400, -32600)


def test_notifications_and_responses_are_accepted_in_silence(server):
    notice, response = {"jsonrpc": "2.0", "method": "notifications/initialized"}, {"id": 1, "result": {}}
    for body, version in ((notice, LATEST), (notice, None), (response, OLDER[0]), ([notice, response], None)):
        reply = server.post(body, {VERSION: version})
        assert (reply.status_code, reply.data) == (202, b"")
    assert server.post(response, {VERSION: LATEST}).status_code == 400


def test_a_batch_is_answered_in_the_versions_that_have_batches(server):
    batch = [
        message(0, "tools/call", CALL),
        {"method": "notifications/initialized"},
        message("b", "other"),
        5,
    ]
    for version in (None, "2025-03-26"):
        replies = server.post(batch, {VERSION: version}).json
        assert [(each["id"], "result" in each) for each in replies] == [
            (0, True),
            ("b", False),
            (None, False),
        ]
    for version in (LATEST, "2025-06-18"):
        assert failure(server.post(batch, {VERSION: version})) == (400, -32600)
    assert len(server.calls) == 2


def test_each_message_of_a_batch_counts_against_the_rate_before_any_runs(server):
    server.admissions = 2
    assert server.post([message(number, "tools/call", CALL) for number in range(3)]).status_code == 429
    assert server.calls == []
