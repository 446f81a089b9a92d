"""Grading a packet. A laptop and the server both call `grade`."""

from collections.abc import Iterator

from labhour_core.catalog import Lab
from labhour_core.errors import Refusal, Unchecked
from labhour_core.grades import Grade, ScoredCheck
from labhour_core.lab import Check, Packet
from labhour_core.packets import Files
from labhour_core.policy import Policy
from labhour_core.schemas import Schema
from labhour_core.verdict import Verdict
from labhour_grader.checking.checks import Given, ReadyCheck, bounded
from labhour_grader.checking.controls import control_findings
from labhour_grader.checking.gate import Setting


def grade(lab: Lab, files: Files, exercise_id: str | None, policy: Policy) -> Grade:
    """A file that is missing or unreadable fails. Only a mistake in the lab gives `error`."""
    try:
        checks = [
            ReadyCheck.of(lab, check, f"checks[{index}]") for index, check in enumerate(lab.spec.checks)
        ]
    except Refusal as mistake:
        return Grade.unchecked(Unchecked(mistake.code, mistake.message, "lab.toml"))
    setting = Setting(lab.spec, exercise_id or lab.spec.offline_exercise_id, policy)
    verdicts = [_with_controls(ready, files, setting) for ready in checks]
    findings = [each for verdict in verdicts for each in verdict.findings]
    # A schema or a pattern of the lab's own that cannot be used is not the student's failure.
    for each in findings:
        if each.where == "lab.toml" or each.where.startswith("starter/"):
            return Grade(error=each)
    classes = [name for verdict in verdicts for name in verdict.classes]
    warnings = [
        *(each for verdict in verdicts for each in verdict.warnings),
        *shadowed(lab.spec.packet, files),
    ]
    whole = bounded(Verdict.of(findings, classes, warnings))
    results = list(zip(lab.spec.checks, verdicts, strict=True))
    failed_gates = [
        "packet" if each.code == "file_missing" else check.gate
        for check, verdict in results
        for each in verdict.findings
    ]
    counts = {
        key: value for verdict in verdicts for key, value in verdict.extra.items() if isinstance(value, int)
    }
    return Grade(
        checks=tuple(_scored(check, verdict, whole) for check, verdict in results),
        classes=whole.classes,
        warnings=whole.warnings,
        extra={"failed_gates": list(dict.fromkeys(failed_gates)), **counts},
    )


def _with_controls(ready: ReadyCheck, files: Files, setting: Setting) -> Verdict:
    given = inputs_in(setting.lab.packet, ready.check, files)
    own = ready.run(given, setting)
    return bounded(own._replace(findings=(*own.findings, *control_findings(ready, given, files, setting))))


def _scored(check: Check, verdict: Verdict, whole: Verdict) -> ScoredCheck:
    """With those of its findings that the whole has room for, and never none if it had some."""
    findings = [each for each in verdict.findings if each in whole.findings] or verdict.findings[:1]
    return ScoredCheck.required(check.gate, findings)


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
