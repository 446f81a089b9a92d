"""Grading a packet. A laptop and the server both call `grade`."""

from collections.abc import Iterator

from labhour_core.catalog import Lab
from labhour_core.errors import Refusal, Unchecked
from labhour_core.lab import Check, Packet
from labhour_core.packets import Files
from labhour_core.policy import Policy
from labhour_core.schemas import Schema
from labhour_core.verdict import Finding, Verdict
from labhour_grader.checking.checks import Given, ReadyCheck, bounded
from labhour_grader.checking.controls import control_findings
from labhour_grader.checking.gate import Setting


def grade(lab: Lab, files: Files, exercise_id: str | None, policy: Policy) -> Verdict:
    """A file that is missing or unreadable fails. Only a mistake in the lab gives `error`."""
    try:
        checks = [
            ReadyCheck.of(lab, check, f"checks[{index}]") for index, check in enumerate(lab.spec.checks)
        ]
    except Refusal as mistake:
        return Verdict.unchecked(Unchecked(mistake.code, mistake.message, "lab.toml"))
    setting = Setting(lab.spec, exercise_id or lab.spec.offline_exercise_id, policy)
    findings: list[Finding] = []
    verdicts, failed_gates = [], []
    for ready in checks:
        given = inputs_in(lab.spec.packet, ready.check, files)
        verdicts.append(ready.run(given, setting))
        found = [*verdicts[-1].findings, *control_findings(ready, given, files, setting)]
        failed_gates += ["packet" if each.code == "file_missing" else ready.check.gate for each in found]
        findings += found
    # A schema or a pattern of the lab's own that cannot be used is not the student's failure.
    if labs_own := [
        each for each in findings if each.where == "lab.toml" or each.where.startswith("starter/")
    ]:
        return Verdict("error", tuple(labs_own[:1]))
    classes = [name for verdict in verdicts for name in verdict.classes]
    warnings = [
        *(each for verdict in verdicts for each in verdict.warnings),
        *shadowed(lab.spec.packet, files),
    ]
    counts = {
        key: value for verdict in verdicts for key, value in verdict.extra.items() if isinstance(value, int)
    }
    return bounded(
        Verdict.of(findings, classes, warnings, failed_gates=list(dict.fromkeys(failed_gates)), **counts)
    )


def inputs_in(packet: Packet, check: Check, files: Files) -> Given:
    paths = {name: packet.find(path, files) or path for name, path in check.files.items()}
    return {name: (path, files.get(path)) for name, path in paths.items()}


def shadowed(packet: Packet, files: Files) -> Iterator[str]:
    """A warning for each file that was passed over because another of its name comes first."""
    for path in packet.files:
        present = [place for place in packet.places(path) if place in files]
        yield from (f"file_ignored:{place}" for place in present[1:] if files[place] != files[present[0]])


def lab_mistakes(lab: Lab) -> list[str]:
    """What is wrong with the checks and schemas of a lab.toml that loads, each with its file and key."""
    mistakes = []
    for index, tool in enumerate(lab.spec.tools):
        try:
            Schema(tool.parameters, "lab.toml")
        except Unchecked as cause:
            mistakes.append(f"{lab.name}/lab.toml: tools[{index}].parameters: {cause.message}")
    for index, check in enumerate(lab.spec.checks):
        try:
            ReadyCheck.of(lab, check, f"checks[{index}]")
        except Refusal as mistake:
            mistakes.append(mistake.message)
    return mistakes
