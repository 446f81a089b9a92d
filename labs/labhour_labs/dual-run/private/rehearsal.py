from functools import partial

from labhour import Scenario


def run_twice(student, run_a="", run_b="volatile"):
    """Each run is named by its fault. With None for the second, the first is copied."""
    for name, fault in {"run_a": run_a, "run_b": run_b}.items():
        if fault is not None:
            with student.agent() as agent:
                agent.work(fault)
        student.save(f"traces/{name}.json", agent.run())
    student.copy_answers("traces/broken.json")


SCENARIOS = [
    Scenario("is careful", run_twice),
    Scenario("drifts silently", partial(run_twice, run_b="reordered"), ["fingerprint_differs"]),
    Scenario("copies one run", partial(run_twice, run_b=None), witnessed=False),
    Scenario("hides a default", partial(run_twice, run_b="assumes"), ["undeclared_assumption"]),
    Scenario(
        "is wrong twice",
        partial(run_twice, run_a="more-fields", run_b="more-fields"),
        ["differs_from_facts:fields"],
    ),
    Scenario.offline(),
]
