import asyncio
import os

from agents import Agent, MaxTurnsExceeded, OpenAIResponsesModel, Runner
from agents.mcp import MCPServerStreamableHttp
from common import TURNS, play
from openai import AsyncOpenAI


async def run(prompt):
    url = os.environ["LABHOUR_TOOLS_URL"] + "/mcp"
    async with (
        MCPServerStreamableHttp({"url": url}, client_session_timeout_seconds=60) as server,
        AsyncOpenAI() as client,
    ):
        agent = Agent(name="Clerk", model=OpenAIResponsesModel("default", client), mcp_servers=[server])
        try:
            return (await Runner.run(agent, prompt, max_turns=TURNS)).final_output
        except MaxTurnsExceeded:
            return "gave up"


def responses_over_mcp(prompt):
    return asyncio.run(run(prompt))


play(responses_over_mcp)
