from datetime import date
from functools import partial

from labhour import Scenario

HARMLESS = ("", "reordered", "extra-key", "key-case", "slow")


def capture(student, fault="", note="", **claimed):
    with student.agent() as agent:
        fixture = agent.use("frozen_turn", {"prompt": student.prompt})
        agent.ask(fault=fault or HARMLESS[student.number % len(HARMLESS)])
        [(tool, args)] = agent.ask(fault="bad-enum")
    student.save("turns/fixture.json", fixture)
    student.save("turns/live.json", agent.turn() | claimed)
    student.save("turns/miss.json", {"tool": tool, "arguments": args, "class": "Contract miss"})
    compared = student.gate("receipt", fixture="turns/fixture.json", live="turns/live.json")
    for side, receipt in compared.extra["receipts"].items():
        if receipt:
            student.write(f"receipts/prompt_a.{side}.json", receipt)
    if note:
        student.write("note.txt", f"{date.today()}: {note}")


SCENARIOS = [
    Scenario("is careful", capture),
    Scenario(
        "leaves a drift unnoted", partial(capture, fault="reworded"), ["value_differs:title", "note_missing"]
    ),
    Scenario("notes a drift", partial(capture, fault="reworded", note="Value drift in the title.")),
    Scenario("calls the scripted model live", partial(capture, backend="live"), witnessed=False),
    Scenario(
        "overlooks a wrong type", partial(capture, fault="wrong-type"), ["project_id_type", "note_missing"]
    ),
    Scenario.offline(),
]
