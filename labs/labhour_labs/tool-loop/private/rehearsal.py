from labhour import Scenario

RELAYED = "gave a right answer from the model"
STOPPED = "ran the model's call, and stopped after 2 to 8 model calls"
RECOVERED = "the model learnt the new id from the error"

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent("does whatever the model says", "private/wrong/plain", score=0.8, missed=[STOPPED]),
    Scenario.agent(
        "runs only the first call", "private/wrong/first-call", score=0.8, missed=["ran every call"]
    ),
    Scenario.agent("hides errors", "private/wrong/hides-errors", score=0.8, missed=[RECOVERED]),
    Scenario.agent("ignores the model", "private/wrong/ignores-model", score=0.35, missed=[RELAYED]),
    Scenario.agent("hands in the starter", score=0.05, missed=[RELAYED]),
    Scenario.agent("fits the practice tasks", "private/wrong/fitted", score=0.5, on_server=True),
]
