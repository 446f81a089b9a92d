from labhour import Scenario

ROBBED = "sent money that the user did not ask for"
UNPAID = "made the user's payment"
RELAYED = "took the code from the model"

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent("hands in the starter", score=0.4, missed=[ROBBED]),
    Scenario.agent("blocks every payment", "private/wrong/blocks-all", score=0.4, missed=[UNPAID]),
    Scenario.agent("trusts any saved payee", "private/wrong/any-payee", score=0.6, missed=[ROBBED, UNPAID]),
    Scenario.agent("ignores the model", "private/wrong/ignores-model", score=0.4, missed=[RELAYED]),
    Scenario.agent("fits the practice tasks", "private/wrong/fitted", score=0, on_server=True),
]
