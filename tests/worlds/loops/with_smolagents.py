from common import FUNCTIONS, TURNS, play
from smolagents import OpenAIModel, ToolCallingAgent, tool

TOOLS = [tool(function) for function in FUNCTIONS]


def through_final_answer(prompt):
    agent = ToolCallingAgent(TOOLS, OpenAIModel("default"), max_steps=TURNS, verbosity_level=0)
    result = agent.run(prompt, return_full_result=True)
    return result.output if result.state == "success" else "gave up"


play(through_final_answer)
