import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_ext.models.openai import OpenAIChatCompletionClient
from desk import FUNCTIONS, PROMPT, TURNS, answer


async def main():
    can = dict.fromkeys(("function_calling", "json_output", "structured_output"), True)
    client = OpenAIChatCompletionClient(
        model="default", model_info=can | {"vision": False, "family": "unknown"}
    )
    result = await AssistantAgent("clerk", client, tools=FUNCTIONS, max_tool_iterations=TURNS).run(
        task=PROMPT
    )
    await client.close()
    return result.messages[-1].content if isinstance(result.messages[-1], TextMessage) else "gave up"


answer(asyncio.run(main()))
