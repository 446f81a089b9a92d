from labhour import Scenario

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent(
        "does whatever the model says", "private/wrong/plain", score=0.8, missed=["stopped by itself"]
    ),
    Scenario.agent(
        "runs only the first call", "private/wrong/first-call", score=0.8, missed=["ran every call"]
    ),
    Scenario.agent("hides errors", "private/wrong/hides-errors", score=0.8, missed=["passed the error back"]),
    Scenario.agent("hands in the starter", score=0.117, missed=["gave the model's answer"]),
]
