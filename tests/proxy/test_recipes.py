"""The programs in docs/frameworks.md, run as they are printed."""

import hashlib
import subprocess
import sys

import pytest

from labhour_core.labs.agent_env import agent_variables
from labhour_core.labs.catalog import Catalog
from tests.proxy.rig import PROMPT, Service, without_settings
from tests.recipes import HEAVY, IN_CI, PAGE, RECIPES

CLIENTS = ("openai", "anthropic", "OpenAI Agents SDK", "LangChain", "pydantic-ai", "MCP")
LOOKUP = {"sku": "WID-2044", "warehouse": "east"}

# Run after the recipe, with its agent, so that each framework reads a stream too.
STREAMED = {
    "OpenAI Agents SDK": """
async def streamed():
    run = Runner.run_streamed(agent, PROMPT)
    async for _ in run.stream_events():
        pass
    return run.final_output
print(asyncio.get_event_loop().run_until_complete(streamed()))
""",
    "LangChain": """
chunks = agent.stream({"messages": PROMPT}, stream_mode="messages")
print("".join(chunk.content for chunk, _ in chunks if chunk.type == "AIMessageChunk"))
""",
    "pydantic-ai": """
async def streamed():
    async with agent.run_stream(PROMPT, model="openai:fixture") as run:
        return await run.get_output()
print(asyncio.get_event_loop().run_until_complete(streamed()))
""",
}


@pytest.fixture(scope="module")
def tools(redis_server, tmp_path_factory):
    with Service("tools", redis_server.db.url, tmp_path_factory.mktemp("logs")) as tools:
        yield tools


@pytest.mark.parametrize("client", CLIENTS)
def test_each_recipe_completes_a_tool_loop_on_the_smallest_starter_envelope(
    proxy, tools, cast, tmp_path, client
):
    exercise = cast.exercise(lab="session-envelope")
    envelope = Catalog().get(exercise.lab).spec.envelope.under(exercise.id, exercise.policy)
    session = proxy.post(cast.student(), "/v1/sessions", json=envelope).json()
    variables = agent_variables(
        session["base_url"], session["api_key"], f"{tools.url}/s/{session['session_id']}"
    )
    program, loops = RECIPES[client], 1
    if client in STREAMED:
        program += f"import asyncio\nPROMPT = {PROMPT!r}\n{STREAMED[client]}"
        loops = 2

    command = [sys.executable, "-c", program]
    ran = subprocess.run(
        command, env=without_settings() | variables, cwd=tmp_path, capture_output=True, text=True
    )

    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count('The tool answered: {"sku":"WID-2044","warehouse":"east","qty":12}') == loops
    calls = cast.events("call")
    assert [call["tool_calls"] for call in calls] == [
        [{"name": "inventory_lookup", "args": LOOKUP}],
        [],
    ] * loops
    assert {call["prompt_sha256"] for call in calls} == {hashlib.sha256(PROMPT.encode()).hexdigest()}
    used = [(tool["name"], tool["args"], tool["status"]) for tool in cast.events("tool")]
    assert used == [("inventory.lookup", LOOKUP, 200)] * loops
    assert not cast.events("refusal")


def test_no_recipe_goes_untested():
    assert sorted(RECIPES) == sorted([*CLIENTS, *IN_CI, *HEAVY]) and PAGE.count("```python") == len(RECIPES)
