"""An agent's report and its diff stay on the plate. Nothing is executed."""

import posixpath
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from labhour_core.course.policy import Positive
from labhour_core.inputs.files import plain_text
from labhour_core.inputs.jsonio import is_integer, parse
from labhour_core.inputs.tables import Table
from labhour_core.inputs.values import is_filled, shown
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.formats.diffs import FileChange, MalformedPatch, read_diff
from labhour_grader.formats.secret_shapes import first_secret
from labhour_grader.gate import Docs, Gate, Setting, in_order

ORDER = (
    "malformed_report",
    "empty_patch",
    "malformed_patch",
    "tests_failed",
    "tests_not_executed",
    "missing_stop_reason",
    "off_plate",
    "secret_shaped_text",
    "diff_over_plate",
)


class Options(Table):
    allow: Annotated[tuple[str, ...], Field(min_length=1)]
    max_changed_lines: Positive = 40


def _declared(report: Any) -> list[str] | None:
    """The files that the report names, or None if it is malformed."""
    files = report.get("files_touched", []) if isinstance(report, dict) else None
    return files if isinstance(files, list) and all(isinstance(name, str) for name in files) else None


def _kind(value: Any) -> str:
    """The value itself, unless it is text or holds any, which could be a secret."""
    kinds: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}
    return kinds.get(type(value)) or shown(value)


def _report_faults(report: Any) -> Iterator[tuple[str, str]]:
    if _declared(report) is None:
        yield "malformed_report", "A report is an object, and its files_touched a list of strings."
    if not isinstance(report, dict):
        return
    status = report.get("tests_exit")
    if is_integer(status) and status != 0:
        yield "tests_failed", f"tests_exit is {status}."
    if report.get("tests_ran") is not True:
        yield "tests_not_executed", "tests_ran is not true."
    elif not is_integer(status):
        yield "tests_not_executed", f"tests_exit is {_kind(status)}, not an integer."
    if not is_filled(report.get("stop_reason")):
        yield "missing_stop_reason", "stop_reason is absent, blank or not a string."


def _off_plate(docs: Docs, changes: list[FileChange], options: Options) -> Iterator[Finding]:
    declared = {name.replace("\\", "/") for name in _declared(docs["report"].value) or ()}
    in_diff = {path for change in changes for path in change.paths}
    off = {
        name for name in declared | in_diff if ".." in name or posixpath.normpath(name) not in options.allow
    }
    if off:
        names = sorted(
            {posixpath.normpath(name) if first_secret(name) is None else "(withheld)" for name in off}
        )
        where = docs["patch" if off & in_diff else "report"].where
        message = f"Only {', '.join(options.allow)} may change."
        if any(name != name.strip() for name in names):
            message += " A space at the end of a file's name is part of the name, as it is for git."
        yield Finding(f"off_plate:{','.join(names)}", where, message)


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    where, patch = docs["patch"]
    findings = [
        Finding(code, docs["report"].where, why) for code, why in _report_faults(docs["report"].value)
    ]
    changes: list[FileChange] = []
    try:
        changes = read_diff(patch)
        findings += [] if changes else [Finding("empty_patch", where, "The patch changes nothing.")]
    except MalformedPatch as why:
        findings.append(Finding("malformed_patch", where, f"This is not a unified diff: {why}."))
    findings += _off_plate(docs, changes, options)
    if (offset := first_secret(patch)) is not None:
        line = patch.count("\n", 0, offset) + 1
        findings.append(Finding("secret_shaped_text", where, f"Line {line} has text shaped like a secret."))
    changed = sum(change.added + change.removed for change in changes)
    if changed > options.max_changed_lines:
        message = f"{changed} lines change; {options.max_changed_lines} is the most."
        findings.append(Finding("diff_over_plate", where, message))
    return Verdict.of(in_order(findings, ORDER), changed_lines=changed)


HINTS = {
    "malformed_report": 'Write the report as an object, with "files_touched": ["a.py"].',
    "empty_patch": "Save the diff after the agent has made its change.",
    "malformed_patch": "Save the output of `git diff` or `diff -u`, not a description of the change.",
    "tests_failed": "The tests are red. Run the agent again; don't edit the exit code.",
    "tests_not_executed": "Run the tests, and record tests_ran and their real exit code.",
    "missing_stop_reason": "Record why the agent stopped, in stop_reason.",
    "off_plate:<files>": "Undo the changes to these files.",
    "secret_shaped_text": "Take it out of the patch. If it is a real secret, revoke it now.",
    "diff_over_plate": "Make the smallest change that does the task.",
}

GATE = Gate(run, Options, {"report": parse, "patch": plain_text}, hints=HINTS, claims=None)
