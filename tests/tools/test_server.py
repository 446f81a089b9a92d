import asyncio
import json
import shutil
from dataclasses import replace

import pytest
import requests
from mcp import Client, MCPError

from labhour_core.course.lateness import DAY_MS, Window
from labhour_core.course.policy import Policy
from labhour_core.labs.catalog import BUILT_IN
from labhour_core.limits import TOOL_REQUEST_BYTES
from labhour_store.work.exercises import Exercise
from tests.proxy.rig import Service

EAST = {"sku": "WID-2044", "warehouse": "east"}
LOOKUP = "/inventory/lookup"


@pytest.fixture(scope="module")
def server(redis_server, tmp_path_factory):
    """Beside the built-in labs it has `mine`, whose tool is at /mine/lookup, and `broken`."""
    labs = tmp_path_factory.mktemp("labs")
    for name in ("mine", "broken"):
        shutil.copytree(BUILT_IN / "two-clock", labs / name)
    (labs / "mine/lab.toml").write_text((labs / "mine/lab.toml").read_text().replace(LOOKUP, "/mine/lookup"))
    (labs / "broken/lab.toml").write_text("title =")
    with Service("tools", redis_server.db.url, tmp_path_factory.mktemp("logs"), labs=labs) as server:
        yield server


@pytest.fixture
def url(server, cast):
    cast.exercise()
    return server.url


@pytest.fixture
def session(url, cast):
    return cast.session()


@pytest.fixture
def tools_url(url, session):
    return f"{url}/s/{session.session_id}"


def post(url, args):
    reply = requests.post(url, json=args)
    return reply.status_code, reply.json()


def recorded(cast):
    return [(event["name"], event["args"], event["status"]) for event in cast.events("tool")]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (EAST, (200, EAST | {"qty": 12})),
        (EAST | {"warehouse": "west"}, (200, {"sku": "WID-2044", "warehouse": "west", "qty": 0})),
        (EAST | {"sku": "UNK-0000"}, (404, {"error": "unknown_sku"})),
    ],
)
def test_a_tool_gives_its_frozen_reply_and_only_a_sessions_call_is_recorded(
    url, tools_url, cast, args, expected
):
    assert post(url + LOOKUP, args) == post(tools_url + LOOKUP, args) == expected
    assert recorded(cast) == [("inventory.lookup", args, expected[0])]


@pytest.mark.parametrize("args", [[], {}, EAST | {"sku": 5}, EAST | {"sku": "WID-2044\n"}])
def test_arguments_outside_the_schema_are_a_400_and_are_recorded(tools_url, cast, args):
    status, body = post(tools_url + LOOKUP, args)
    assert (status, body["error"]) == (400, "invalid_arguments")
    assert recorded(cast) == [("inventory.lookup", args, 400)]


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"", 400),
        (b'{"sku": NaN}', 400),
        (b"\xff\xfe{", 400),
        (b"[" * 9000, 400),
        (b" " * 2 * TOOL_REQUEST_BYTES, 413),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("route", [LOOKUP, "/mcp"])
def test_a_body_that_is_no_json_is_refused(url, route, data, status):
    reply = requests.post(url + route, data)
    assert (reply.status_code, "error" in reply.json()) == (status, True)


def test_planted_faults_are_recorded_under_the_tools_own_name(tools_url, cast):
    assert post(f"{tools_url}/faults/slow{LOOKUP}", EAST) == (200, EAST | {"qty": 12})
    assert post(f"{tools_url}/faults/500{LOOKUP}", EAST)[0] == 500
    assert recorded(cast) == [("inventory.lookup", EAST, 200), ("inventory.lookup", EAST, 500)]
    assert cast.events("tool")[0]["t_execute_ms"] >= 1100


def test_the_frozen_turn_is_at_the_root_with_or_without_a_slash(url, cast):
    cast.exercise("receipts", "tool-receipt")
    under_session = f"{url}/s/{cast.session(exercise='receipts').session_id}"
    for root in (url, under_session, f"{under_session}/"):
        assert post(root, {"prompt": "Anything."})[1]["arguments"]["project_id"] == "ops-214"


def test_a_session_has_only_its_own_labs_tools_and_only_while_open(url, tools_url, session, store):
    status, body = post(f"{tools_url}/tickets/create", {})
    assert (status, body["error"]) == (404, "unknown_route")
    assert LOOKUP in body["message"]
    store.sessions.close(session.api_key)
    for gone in (tools_url, f"{url}/s/guessed"):
        assert post(gone + LOOKUP, EAST)[1]["error"] == "unknown_session"


def test_an_instructors_lab_is_served_once_open_even_beside_a_broken_one(url, store):
    assert post(f"{url}/mine/lookup", EAST)[0] == 404
    for lab in ("broken", "mine"):
        store.exercises.save(Exercise(lab, lab, Policy(), True, 0), "open")
    assert post(f"{url}/mine/lookup", EAST)[0] == 200


def test_an_instructors_lab_is_not_served_before_its_first_opening_time(url, store):
    now = store.db.now()
    upcoming = Exercise("mine", "mine", Policy(), True, 0, opens_at=now + DAY_MS)
    store.exercises.save(upcoming, "open")
    status, body = post(f"{url}/mine/lookup", EAST)
    assert status == 404 and "/mine/" not in body["message"]
    store.exercises.save(replace(upcoming, sections={"Mon": Window(opens_at=now)}), "set")
    assert post(f"{url}/mine/lookup", EAST)[0] == 200


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_mcp_client_lists_and_calls_tools(tools_url, cast, mode):
    async def talk():
        async with Client(f"{tools_url}/mcp", mode=mode) as client:
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            assert [tool.name for tool in (await client.list_tools()).tools] == ["inventory_lookup"]
            with pytest.raises(MCPError, match="inventory_lookup"):
                await client.call_tool("other", {})
            return [await client.call_tool("inventory_lookup", args) for args in (EAST, {})]

    found, failed = asyncio.run(talk())
    assert found.structured_content == json.loads(found.content[0].text) == EAST | {"qty": 12}
    assert (found.is_error, failed.is_error) == (False, True)
    assert recorded(cast) == [("inventory.lookup", EAST, 200), ("inventory.lookup", {}, 400)]


def test_mcp_lists_each_offered_tool_once(url):
    listed = post(f"{url}/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})[1]["result"]["tools"]
    assert sorted(tool["name"] for tool in listed) == ["create_ticket", "inventory_lookup", "lookup_ticket"]


def test_tools_take_only_post(url):
    for route in ("/mcp", LOOKUP):
        reply = requests.get(url + route)
        assert (reply.status_code, reply.headers["Allow"]) == (405, "POST")
