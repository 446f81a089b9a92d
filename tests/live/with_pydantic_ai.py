from common import FUNCTIONS, play
from pydantic_ai import Agent


def in_text(prompt):
    return Agent("openai:default", tools=FUNCTIONS).run_sync(prompt).output


play(in_text)
