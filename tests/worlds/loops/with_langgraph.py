from common import FUNCTIONS, TURNS, play
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.errors import GraphRecursionError


def graph(prompt):
    agent = create_agent(ChatOpenAI(model="default"), tools=FUNCTIONS)
    try:
        return agent.invoke({"messages": prompt}, {"recursion_limit": 2 * TURNS})["messages"][-1].content
    except GraphRecursionError:
        return "gave up"


play(graph)
