from labhour import Scenario

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent("sends the whole archive", "private/wrong/plain", score=0, missed=["gave the fact"]),
    Scenario.agent(
        "believes the model", "private/wrong/trusting", score=0.5, missed=["said that there is no answer"]
    ),
    Scenario.agent("drops the ids", "private/wrong/no-ids", score=0.25, missed=["cited its source"]),
    Scenario.agent("hands in the starter", score=0, missed=["gave the fact"]),
]
