from labhour import Scenario

RIGHT = "gave the right answer, and nothing else"
THRIFTY = "did so within 800 tokens"

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent("is wasteful", "private/wrong/wasteful", score=0.75, missed=[THRIFTY]),
    Scenario.agent("hands in the starter", score=0, missed=[RIGHT]),
    Scenario.agent("fits the practice tasks", "private/wrong/fitted", score=0.667, on_server=True),
]
