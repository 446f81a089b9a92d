"""Each line of a two-clock file holds up when recomputed, and the file shows all three outcomes."""

import re
from collections.abc import Iterator
from typing import Any

from labhour_core.course.policy import Positive
from labhour_core.inputs.files import json_lines
from labhour_core.inputs.values import ABSENT, is_number, shown
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.claims import Claim, Claimed, Unspent
from labhour_grader.gate import Docs, Gate, Setting, in_order
from labhour_grader.gates import shape

GENERATE, EXECUTE = CLOCKS = ("t_generate_ms", "t_execute_ms")
NEEDED = {
    "passing_lookup_missing": (200, "No line has a clean shape and status 200."),
    "planted_reject_missing": ("rejected", "No line has a payload that fails the shape gate."),
    "unknown_item_missing": (404, "No line has a clean shape and status 404."),
}
ORDER = (
    "not_an_object",
    "elapsed_ms_replaces_clocks",
    "generate_clock_missing",
    "execute_clock_missing",
    "clock_not_a_number",
    "executed_after_shape_failure",
    "shape_errors_mismatch",
    "pass_flag_wrong",
    "token_counts_in_ledger",
    *NEEDED,
)
_USAGE_KEY = re.compile(r"tokens|token[_-]?(count|usage)|(^|_)usage(_|$)|eval_count", re.IGNORECASE)


class Options(shape.Options):
    slow_ms: Positive = 1000


def is_amendment(line: Any) -> bool:
    return isinstance(line, dict) and "amendment" in line and "payload" not in line


def _usage_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (key for key, item in value.items() if item is not None and _USAGE_KEY.search(key))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _usage_keys(item)


def _clock_faults(line: dict[str, Any], clean: bool) -> Iterator[tuple[str, str]]:
    lacking = [clock for clock in (CLOCKS if clean else CLOCKS[:1]) if line.get(clock) is None]
    if lacking and line.get("elapsed_ms") is not None:
        yield "elapsed_ms_replaces_clocks", f"elapsed_ms stands in for {' and '.join(lacking)}."
    for clock in lacking:
        yield (
            ("generate_clock_missing" if clock == GENERATE else "execute_clock_missing"),
            f"{clock} is absent.",
        )
    for clock in CLOCKS:
        if line.get(clock) is not None and not (is_number(line[clock]) and line[clock] >= 0):
            yield "clock_not_a_number", f"{clock} is {shown(line[clock])}."
    if not clean and line.get(EXECUTE) is not None:
        yield "executed_after_shape_failure", f"The payload fails the shape gate, yet the line has {EXECUTE}."


def _faults(line: dict[str, Any], errors: list[str]) -> Iterator[tuple[str, str]]:
    yield from _clock_faults(line, not errors)
    if line.get("shape_errors") != errors:
        claimed = shown(line.get("shape_errors", ABSENT))
        yield "shape_errors_mismatch", f"shape_errors is {claimed}; the shape gate says {shown(errors)}."
    passes = not errors and line.get("status") in (200, 404)
    if line.get("pass") is not passes:
        why = "a shape failure" if errors else f"status {shown(line.get('status', ABSENT))}"
        yield (
            "pass_flag_wrong",
            f"pass is {shown(line.get('pass', ABSENT))}; after {why} it is {shown(passes)}.",
        )
    beside_payload = {key: value for key, value in line.items() if key != "payload"}
    if key := next(_usage_keys(beside_payload), None):
        yield "token_counts_in_ledger", f"The line has {shown(key)}."


def _row(line: dict[str, Any], errors: list[str], slow_ms: int) -> str | None:
    """The line's row of the failure matrix, or None for a line with no symptom."""
    if errors:
        return "shape_errors"
    if line.get("status") in (500, 404):
        return f"status_{int(line['status'])}"
    generate, execute = (is_number(line.get(clock)) and line[clock] >= slow_ms for clock in CLOCKS)
    if generate and execute:
        return "both_slow"
    return "generate_slow" if generate else "execute_slow" if execute else None


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    findings, rows, outcomes = [], [], []
    warnings: list[str] = []
    for number, line in docs["ledger"].value:
        where = f"{docs['ledger'].where}:{number}"
        if not isinstance(line, dict):
            findings.append(Finding("not_an_object", where, f"The line is {shown(line)}."))
        elif not is_amendment(line):
            recomputed = shape.check_shape(line.get("payload"), docs["lab_card"].value, options, where)
            errors = recomputed.reasons
            findings += [Finding(code, where, message) for code, message in _faults(line, errors)]
            warnings += recomputed.warnings
            rows.append({"line": number, "row": _row(line, errors, options.slow_ms)})
            outcomes.append(
                "rejected" if errors else line.get("status") if is_number(line.get("status")) else None
            )
    for code, (outcome, message) in NEEDED.items():
        if outcome not in outcomes:
            findings.append(Finding(code, docs["ledger"].where, message))
    return Verdict.of(in_order(findings, ORDER), warnings=warnings, rows=rows)


def claims(docs: Docs, options: Options, record: Claimed) -> Iterator[Claim]:
    uses = record.uses()
    payloads = Unspent(use.args for use in uses if use.call)
    blocked = Unspent(use.args for use in uses if not use.done)
    answers = Unspent([use.args, use.done.status] for use in uses if use.done)
    for number, line in docs["ledger"].value:
        if not isinstance(line, dict) or is_amendment(line):
            continue
        where, payload, status = f"{docs['ledger'].where}:{number}", line.get("payload"), line.get("status")
        if payload is not None:
            gave = payloads.claim(payload, where, f"a model call that gave {shown(payload)}")
            rejected = gave.recorded and status is None and line.get("shape_errors")
            what = f"a call with {shown(payload)} that was kept from the tool"
            yield blocked.claim(payload, where, what) if rejected else gave
        if status is not None:
            status = int(status) if isinstance(status, float) and status.is_integer() else status
            what = f"a tool call with {shown(payload)} and status {shown(status)}"
            yield answers.claim([payload, status], where, what)


HINTS = {
    "elapsed_ms_replaces_clocks": "One elapsed time hides two systems. Time the model and the tool apart.",
    "generate_clock_missing": "The model ran even if its payload was rejected. Record t_generate_ms on every"
    " line.",
    "execute_clock_missing": "Record t_execute_ms whenever the tool was called, also on 404, 500 or a "
    "timeout.",
    "clock_not_a_number": "Write milliseconds as a JSON number, 0 or more, without quotes or a unit.",
    "executed_after_shape_failure": "Don't call the tool after a shape failure. Leave t_execute_ms null.",
    "shape_errors_mismatch": "Record the codes of `labhour gate shape` for this payload, in its order.",
    "pass_flag_wrong": "pass is true exactly when the shape is clean and the status is 200 or 404.",
    "token_counts_in_ledger": "This file is about time. Take token usage out of it.",
    "passing_lookup_missing": "Record a lookup of an item that the tool knows.",
    "planted_reject_missing": "Record a payload that the shape gate rejects. The handout says how to plant "
    "one.",
    "unknown_item_missing": "Record a well-formed lookup of an item that the tool does not know.",
}

GATE = Gate(run, Options, {"ledger": json_lines, "lab_card": shape.read_shape}, hints=HINTS, claims=claims)
