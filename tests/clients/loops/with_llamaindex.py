import asyncio

from desk import FUNCTIONS, PROMPT, TURNS, answer
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow.errors import WorkflowRuntimeError
from llama_index.llms.openai_like import OpenAILike


async def main():
    llm = OpenAILike(model="default", is_chat_model=True, is_function_calling_model=True)
    try:
        return await FunctionAgent(tools=FUNCTIONS, llm=llm).run(PROMPT, max_iterations=TURNS)
    except WorkflowRuntimeError:
        return "gave up"


answer(asyncio.run(main()))
