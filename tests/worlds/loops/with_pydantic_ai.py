from common import FUNCTIONS, TURNS, play
from pydantic import BaseModel
from pydantic_ai import Agent, UsageLimitExceeded, UsageLimits


class Reply(BaseModel):
    answer: str


def through_final_result(prompt):
    agent = Agent("openai:default", tools=FUNCTIONS, output_type=Reply)
    try:
        return agent.run_sync(prompt, usage_limits=UsageLimits(request_limit=TURNS)).output.answer
    except UsageLimitExceeded:
        return "gave up"


play(through_final_result)
