from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from desk import FUNCTIONS, PROMPT, TURNS, answer

tools, llm = [tool(each.__name__)(each) for each in FUNCTIONS], LLM(model="default", provider="openai")
clerk = Agent(
    role="Clerk", goal="Answer.", backstory="", llm=llm, tools=tools, max_iter=TURNS, max_retry_limit=0
)
task = Task(description=PROMPT, expected_output="The answer.", agent=clerk)
answer(Crew(agents=[clerk], tasks=[task]).kickoff())
