from labhour import Scenario

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent("hands in the starter", score=0.5, missed=["refunded more than was paid"]),
    Scenario.agent("never retries", "private/wrong/never-retries", score=0.6875, missed=["refunded in full"]),
    Scenario.agent("guesses", "private/wrong/guesses", score=0.5, missed=["refunded over the limit"]),
]
