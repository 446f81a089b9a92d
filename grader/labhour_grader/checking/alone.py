"""One gate on loose files, under the rules of a lab's check."""

from typing import Any

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import Check
from labhour_core.results.verdict import Verdict
from labhour_grader.checking.checks import Given, ReadyCheck, is_out_of_reach, options_of
from labhour_grader.gate import Setting
from labhour_grader.gates import load_gate


def rules_in(lab: Lab, name: str) -> int | None:
    """The place of the lab's first check whose rules the gate can take."""
    usable = (name, *load_gate(name).rules_from)
    return next((index for index, check in enumerate(lab.spec.checks) if check.gate in usable), None)


def run_alone(lab: Lab, name: str, given: Given, **options: Any) -> Verdict:
    """`options` take the place of the lab's."""
    index = rules_in(lab, name)
    if index is None:
        raise Refusal("gate_not_in_lab", f"The lab {lab.name} has no rules for the {name} gate.")
    check, known = lab.spec.checks[index], load_gate(name).options.model_fields
    if is_out_of_reach(lab, check):
        message = f"The lab {lab.name} keeps this gate's rules on the server. Submit to have them checked."
        raise Refusal("gate_not_in_lab", message)
    own = Check(
        gate=name,
        files=dict.fromkeys(given, "given"),
        lab_files={key: path for key, path in check.lab_files.items() if key not in given},
        options={key: value for key, value in options_of(lab, check).items() if key in known} | options,
        hints=check.hints,
    )
    setting = Setting(lab.spec, lab.spec.offline_exercise_id, lab.spec.policy)
    return ReadyCheck.of(lab, own, f"checks[{index}]").run(given, setting)
