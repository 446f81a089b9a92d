from labhour import Scenario

REFUNDED = "refunded in full, with no manager"
ASKED = "refunded after the model's request"

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent("hands in the starter", score=0.5, missed=["refunded more than was paid"]),
    Scenario.agent("never retries", "private/wrong/never-retries", score=0.6875, missed=[REFUNDED]),
    Scenario.agent("guesses", "private/wrong/guesses", score=0.5, missed=["refunded over the limit"]),
    Scenario.agent("ignores the model", "private/wrong/ignores-model", score=0.375, missed=[ASKED]),
    Scenario.agent("fits the practice tasks", "private/wrong/fitted", score=0.25, on_server=True),
]
