"""Grading a packet. A laptop and the server both call `grade`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.schemas import Schema
from labhour_core.labs.catalog import BUILT_IN, Lab
from labhour_core.labs.lab import PRIVATE, Check, Packet
from labhour_core.labs.packets import Files
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.checking.checks import Given, ReadyCheck, bounded, is_out_of_reach, is_private, readable
from labhour_grader.checking.controls import control_findings
from labhour_grader.gate import SHARE, Setting

_PRIVATE_MISTAKE = "The lab's private files have a mistake, which `labhour lab test` shows to its author."


def grade(
    lab: Lab,
    files: Files,
    exercise_id: str | None,
    policy: Policy,
    *,
    laptop: bool = False,
    for_author: bool = False,
) -> Grade:
    """A file that is missing or unreadable fails. Only a mistake in the lab gives `error`.

    On a `laptop` that lacks the lab's private files, a check that needs them only reads the student's. Only
    `for_author` may a message quote those files.
    """
    setting = Setting(lab.spec, exercise_id or lab.spec.offline_exercise_id, policy)
    if not lab.spec.checks:
        return _is_all_there(lab.spec.packet, files)
    names, verdicts, deferred = _names(lab.spec.checks), [], []
    for index, check in enumerate(lab.spec.checks):
        if laptop and is_out_of_reach(lab, check):
            deferred.append(f"checked_on_server:{names[index]}")
            verdicts.append(readable(check, inputs_in(lab.spec.packet, check, files)))
            continue
        try:
            ready = ReadyCheck.of(lab, check, f"checks[{index}]")
            verdicts.append(
                _with_controls(replace(ready, private=False) if for_author else ready, files, setting)
            )
        except Refusal as mistake:
            # Its own words could quote a private file.
            why = _PRIVATE_MISTAKE if is_private(lab, check) else mistake.message
            return Grade.erred(Finding(mistake.code, "lab.toml", why))
    findings = [each for verdict in verdicts for each in verdict.findings]
    # A schema or a pattern of the lab's own that cannot be used is not the student's failure.
    for each in findings:
        labs_own = each.where.startswith(("starter/", PRIVATE)) and not lab.spec.packet.wants(each.where)
        if each.where == "lab.toml" or labs_own:
            return Grade.erred(each)
    classes = [name for verdict in verdicts for name in verdict.classes]
    warnings = [
        *(each for verdict in verdicts for each in verdict.warnings),
        *deferred,
        *shadowed(lab.spec.packet, files),
    ]
    whole = bounded(Verdict.of(findings, classes, warnings))
    results = list(zip(lab.spec.checks, verdicts, strict=True))
    failed_gates = [
        "packet" if each.code == "file_missing" else check.gate
        for check, verdict in results
        for each in verdict.findings
    ]
    checks = [
        _scored(name, 0 if deferred else lab.spec.worth(check), verdict, whole)
        for name, (check, verdict) in zip(names, results, strict=True)
    ]
    graded = Grade.of(checks, pass_mark=policy.pass_mark)
    counts = (each.extra["changed_lines"] for each in reversed(verdicts) if "changed_lines" in each.extra)
    return graded._replace(
        score=None if deferred else graded.score,
        classes=whole.classes,
        warnings=whole.warnings,
        failed_gates=tuple(dict.fromkeys(failed_gates)),
        changed_lines=next(counts, None),
    )


def _is_all_there(packet: Packet, files: Files) -> Grade:
    """All that is checked in a lab that is only marked by hand."""
    missing = [path for path in packet.files if "*" not in path and packet.find(path, files) is None]
    findings = [Finding("file_missing", path, f"{path} does not exist.") for path in missing]
    graded = Grade.of([ScoredCheck.required("packet", findings)])
    return graded._replace(failed_gates=("packet",) * bool(missing), warnings=tuple(shadowed(packet, files)))


def _with_controls(ready: ReadyCheck, files: Files, setting: Setting) -> Verdict:
    given = inputs_in(setting.lab.packet, ready.check, files)
    own = ready.run(given, setting)
    of_controls = control_findings(ready, given, files, setting)
    extra = {**own.extra, SHARE: 0.0} if of_controls else own.extra
    return bounded(own._replace(findings=(*own.findings, *of_controls), extra=extra))


def _names(checks: Sequence[Check]) -> list[str]:
    """A check is named for its gate unless it has a name, and the second of a name is numbered."""
    names = [check.name or check.gate for check in checks]
    return [
        f"{name} {seen + 1}" if (seen := names[:at].count(name)) else name for at, name in enumerate(names)
    ]


def _scored(name: str, points: float, verdict: Verdict, whole: Verdict) -> ScoredCheck:
    """With those of its findings that the whole has room for, and never none if it had some."""
    findings = [each for each in verdict.findings if each in whole.findings] or verdict.findings[:1]
    share = verdict.extra.get(SHARE, 0) if findings else 1
    return ScoredCheck(name, round(points * share, 6), points, tuple(findings))


def inputs_in(packet: Packet, check: Check, files: Files) -> Given:
    paths = {name: packet.find(path, files) or path for name, path in check.files.items()}
    return {name: (path, files.get(path)) for name, path in paths.items()}


def shadowed(packet: Packet, files: Files) -> Iterator[str]:
    """A warning for each file that was passed over because another of its name comes first."""
    for path in packet.files:
        present = [place for place in packet.places(path) if place in files]
        yield from (f"file_ignored:{place}" for place in present[1:] if files[place] != files[present[0]])


def lab_mistakes(lab: Lab) -> list[str]:
    """What is wrong with a lab whose lab.toml loads, each with its file and key."""
    # Here, since students wait for this module's imports.
    from labhour_episodes.proof import world_mistakes
    from labhour_grader.code import sandbox_mistakes

    mistakes = sandbox_mistakes(lab)
    if lab.is_world and lab.folder.parent != BUILT_IN:  # whose proofs are among labhour's tests
        mistakes += world_mistakes(lab)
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
