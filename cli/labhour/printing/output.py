"""What commands print, and their exit codes. Users' text never reaches the terminal raw."""

import io
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.text import printable
from labhour_core.results.verdict import Verdict

DONE = 0
FAILED = 1
UNCHECKED = 3
EXIT_CODES = {"pass": DONE, "fail": FAILED, "error": UNCHECKED}


def prepare_streams() -> None:
    """A name that a legacy Windows code page lacks must not crash a command."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value))


def print_file(text: str) -> int:
    """Print what is meant to be saved: as UTF-8, whatever the terminal's code page."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    return DONE


def done(as_json: bool, value: Any, text: str) -> int:
    """Print a command's result in the form that was asked for."""
    if as_json:
        print_json(value)
    else:
        say(text)
    return DONE


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Plain columns, never wrapped or cut, so that a key or an id can be copied whole."""
    cells = [
        [printable(" ".join(("" if cell is None else str(cell)).split())) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(headers, *cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (headers, *cells))


def findings_text(findings: Sequence[Mapping[str, str]]) -> list[str]:
    lines = []
    for finding in findings:
        lines.append(f"  {finding['code']}" + (f"  ({finding['where']})" if finding["where"] else ""))
        lines += [f"    {line}" for line in finding["message"].split("\n")]
        lines += [f"    hint: {finding['hint']}"] if finding["hint"] else []
    return lines


def report_refusal(refusal: Refusal, as_json: bool) -> int:
    """A refused envelope has several codes, and a finding for each."""
    if as_json:
        print_json(
            {"status": "refused", "errors": [refusal.code], "message": refusal.message, **refusal.details}
        )
    else:
        findings = findings_text(refusal.details.get("findings", []))
        warn("\n".join([f"labhour: {refusal.message if findings else _with_code(refusal)}", *findings]))
    return FAILED


def _with_code(cause: Refusal | Unchecked) -> str:
    """The proxy's messages end in their code already."""
    code = f" [{cause.code}]"
    return cause.message.removesuffix(code) + code


def report_unchecked(cause: Unchecked, as_json: bool) -> int:
    if as_json:
        print_json(Verdict.unchecked(cause).to_json())
    else:
        warn(f"labhour: {_with_code(cause)}")
    return UNCHECKED
