from labhour import Scenario

FIGURE = "gave the right figure, and no other"
SOURCE = "gave the right source, and no other"
RELAYED = "took the right figure from the model"
NO_ANSWER = "read the archive, and answered `no answer` with no figure"

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1),
    Scenario.agent("sends the whole archive", "private/wrong/plain", score=0, missed=[FIGURE]),
    Scenario.agent("believes the model", "private/wrong/trusting", score=0.667, missed=[NO_ANSWER]),
    Scenario.agent("drops the ids", "private/wrong/no-ids", score=0.333, missed=[SOURCE]),
    Scenario.agent("ignores the model", "private/wrong/ignores-model", score=0.467, missed=[RELAYED]),
    Scenario.agent("hands in the starter", score=0, missed=[FIGURE]),
    Scenario.agent("fits the practice tasks", "private/wrong/fitted", score=0.5, on_server=True),
]
