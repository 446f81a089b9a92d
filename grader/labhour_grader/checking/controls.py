"""Negative controls: files broken on purpose, on which a gate must fail."""

import posixpath

from labhour_core.labs.lab import Controls
from labhour_core.labs.packets import Files
from labhour_core.labs.paths import glob
from labhour_core.results.hints import hint_for
from labhour_core.results.verdict import Finding
from labhour_grader.checking.checks import Given, ReadyCheck
from labhour_grader.gate import Setting, stem


def control_findings(ready: ReadyCheck, given: Given, files: Files, setting: Setting) -> list[Finding]:
    """`given` holds the check's own inputs, which a control replaces in part."""
    controls = ready.check.controls
    if controls is None:
        return []
    findings: list[Finding] = []
    failures: list[frozenset[str]] = []
    found = _controls_in(controls, files, setting)
    for paths in found:
        verdict = ready.run(
            {**given, **{name: (path, files.get(path)) for name, path in paths.items()}}, setting
        )
        label = _label(list(paths.values()))
        if verdict.verdict == "pass":
            message = f"The {ready.check.gate} gate passes it."
            findings.append(Finding(f"negative_control_passed:{label}", label, message))
        elif verdict.verdict == "error":
            # The gate's own hint would be about the student's real run, not about a control.
            absent = {path for path in paths.values() if path not in files}
            findings += [
                each._replace(hint=hint_for("negative_control_missing")) if each.where in absent else each
                for each in verdict.findings
            ]
        else:
            failures.append(frozenset(map(stem, verdict.reasons)))
    where = _label(list(controls.files.values()))
    if len(found) < controls.count:
        message = f"The packet needs {controls.count} at {where}, and has {len(found)}."
        findings.append(Finding("negative_control_missing", where, message))
    elif not findings and _different_codes(failures) < controls.count:
        seen = ", ".join(sorted(frozenset().union(*failures)))
        message = (
            f"{controls.count} controls must each fail with a code of their own. They fail with: {seen}."
        )
        findings.append(Finding("negative_controls_alike", where, message))
    return findings


def _controls_in(controls: Controls, files: Files, setting: Setting) -> list[dict[str, str]]:
    """The paths of each control. One without a `*` is always looked for, so that its absence is named."""
    if not any("*" in path for path in controls.files.values()):
        return [{name: setting.lab.packet.find(path, files) or path for name, path in controls.files.items()}]
    stars = {
        match[1]
        for path in controls.files.values()
        for file in files
        if (match := glob(path).fullmatch(file))
    }
    return [
        {name: path.replace("*", star) for name, path in controls.files.items()} for star in sorted(stars)
    ]


def _label(paths: list[str]) -> str:
    """A control's file, or the folder of its files."""
    return posixpath.commonpath(paths) or paths[0]


def _different_codes(failures: list[frozenset[str]]) -> int:
    """How many controls can each be given a code of their own. Those that fail alike count once."""
    owners: dict[str, frozenset[str]] = {}

    def place(codes: frozenset[str], tried: set[str]) -> bool:
        for code in codes:
            if code not in tried:
                tried.add(code)
                if code not in owners or place(owners[code], tried):
                    owners[code] = codes
                    return True
        return False

    return sum(place(codes, set()) for codes in set(failures))
