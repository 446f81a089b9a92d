from functools import partial

from labhour import Scenario

FILE = "two_clock_ledger.jsonl"
# The model's fault and the tool server's. Students take turns, so the class produces the whole matrix.
SYMPTOMS = [("", ""), ("slow", ""), ("", "slow"), ("", "500"), ("slow", "slow")]


def record(student, unknown_item="Need gasket stock"):
    symptom = SYMPTOMS[student.number % len(SYMPTOMS)]
    with student.agent() as agent:
        agent.ask("inject-prompt and restock")
        for text, model_fault, tool_fault in [("", "", ""), (unknown_item, "", ""), ("", *symptom)]:
            for name, args in agent.ask(text, model_fault):
                agent.use(name, args, tool_fault)
    student.save(FILE, *agent.clock_lines())
    student.copy_answers("matrix.json")


SCENARIOS = [
    Scenario("is careful", record),
    Scenario("never asks for an unknown item", partial(record, unknown_item=""), ["unknown_item_missing"]),
    Scenario(
        "keeps one elapsed time", record, ["elapsed_ms_replaces_clocks", "generate_clock_missing"]
    ).then_edits(FILE, "t_generate_ms", "elapsed_ms"),
    Scenario.offline(),
    Scenario("marks the 404 as a failure", record, ["pass_flag_wrong"]).then_edits(
        FILE, '404, "pass": true', '404, "pass": false'
    ),
    Scenario("blames the tool for a slow model", record, ["matrix_row_wrong:generate_slow"]).then_edits(
        "matrix.json", "model_path", "tool_server"
    ),
]
