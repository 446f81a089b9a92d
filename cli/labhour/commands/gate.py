"""`labhour gate`. Students run it in loops, so each gate imports what it needs only when it runs."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from functools import wraps

from labhour.commands import Run, subcommands
from labhour.offline.today import envelope_bands, read_today
from labhour.printing import output
from labhour_core.course.envelope import check_envelope
from labhour_core.errors import Unchecked
from labhour_core.inputs.files import read_doc, read_file, read_stream
from labhour_core.results.verdict import Verdict

ShortForm = Callable[[Verdict], Iterable[str]]
"""The lines for stdout, which teachers' scripts read. What is meant for people goes to stderr."""

_SHAPE_FAILED = 2


def define_gate(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    shape = add("shape", _printed(_shape, _shape_form, _SHAPE_FAILED))
    shape.add_argument("file", metavar="FILE", nargs="?", default="-", help="the payload (default: stdin)")
    ledger = add("ledger", _printed(_ledger, _ledger_form))
    ledger.add_argument("file", metavar="FILE", help="JSON Lines")
    envelope = add("envelope", _printed(_envelope, _envelope_form))
    envelope.add_argument("file", metavar="FILE")
    envelope.add_argument("exercise_id", metavar="EXERCISE_ID")
    # To name the class is the student's work.
    receipt = add("receipt", _printed(_receipt, _receipt_form, classes=False))
    receipt.add_argument("fixture", metavar="FIXTURE", help="a turn or a receipt")
    receipt.add_argument("live", metavar="LIVE", help="a turn or a receipt")
    receipt.add_argument("--out", metavar="DIR", help="write both receipts here")
    stable = add("stable", _printed(_stable, _stable_form))
    stable.add_argument("folder", metavar="DIR")
    plate = add("plate", _printed(_plate, _plate_form))
    plate.add_argument("folder", metavar="DIR", nargs="?", default="run", help="(default: run)")
    for child in (shape, ledger, receipt, stable, plate):
        child.add_argument(
            "--lab", help="take the gate's rules from this lab (default: today's, or the built-in)"
        )


def _printed(
    gate: Callable[[Namespace], Verdict], form: ShortForm, failed: int = output.FAILED, classes: bool = True
) -> Run:
    @wraps(gate)
    def run(args: Namespace) -> int:
        try:
            verdict = gate(args)
        except Unchecked as cause:
            verdict = Verdict.unchecked(cause)
        if args.json:
            output.print_json(verdict.to_json())
        else:
            for line in form(verdict):
                output.say(line.replace("\n", "\\n"))
            sys.stdout.flush()
            _explain(verdict if classes else verdict._replace(classes=()))
        return failed if verdict.verdict == "fail" else output.EXIT_CODES[verdict.verdict]

    return run


def _explain(verdict: Verdict) -> None:
    lines = output.findings_text([finding.to_json() for finding in verdict.findings])
    lines += [f"  class: {name}" for name in verdict.classes]
    lines += [f"  warning: {warning}" for warning in verdict.warnings]
    if lines:
        output.warn("\n".join(lines))


def _bytes(file: str) -> tuple[str, bytes]:
    return ("stdin", read_stream(sys.stdin.buffer)) if file == "-" else (file, read_file(file))


def _shape(args: Namespace) -> Verdict:
    """Check a tool's payload against the lab's card."""
    from labhour.offline.gating import run_gate

    return run_gate("shape", {"payload": _bytes(args.file)}, args.file, args.lab)


def _shape_form(verdict: Verdict) -> Iterable[str]:
    yield json.dumps({"ok": verdict.verdict == "pass", "errors": verdict.reasons})


def _ledger(args: Namespace) -> Verdict:
    """Recompute each line of a two-clock file, and name its row of the failure matrix."""
    from labhour.offline.gating import run_gate

    return run_gate("ledger", {"ledger": _bytes(args.file)}, args.file, args.lab)


def _ledger_form(verdict: Verdict) -> Iterable[str]:
    yield from (f"line {row['line']}: {row['row'] or 'no symptom'}" for row in verdict.extra.get("rows", ()))
    yield from (verdict.verdict.upper(), *verdict.reasons)


def _envelope(args: Namespace) -> Verdict:
    """Check an envelope against today's id and the class's bands."""
    where, data = _bytes(args.file)
    bands = envelope_bands(read_today(args.file))
    return check_envelope(read_doc(data, where).value, args.exercise_id, bands, where)


def _envelope_form(verdict: Verdict) -> Iterable[str]:
    return {"pass": ["ACCEPT"], "fail": ["REFUSE", *verdict.reasons], "error": []}[verdict.verdict]


def _receipt(args: Namespace) -> Verdict:
    """Compare a fixture's tool call with a live one."""
    from labhour.offline.gating import receipts_of

    return receipts_of(args.fixture, args.live, args.out, args.lab)


def _receipt_form(verdict: Verdict) -> Iterable[str]:
    if verdict.verdict != "error":
        yield "match" if verdict.verdict == "pass" else "drift"
        for finding in verdict.findings:
            yield from f"{finding.code}  {finding.message}".split("\n")


def _stable(args: Namespace) -> Verdict:
    """Compare two runs of one task."""
    from labhour.offline.gating import stable_in

    return stable_in(args.folder, args.lab)


def _stable_form(verdict: Verdict) -> Iterable[str]:
    return verdict.reasons or ["stable"]


def _plate(args: Namespace) -> Verdict:
    """Check an agent's report and its diff, without running anything."""
    from labhour.offline.gating import plate_in

    return plate_in(args.folder, args.lab)


def _plate_form(verdict: Verdict) -> Iterable[str]:
    changed = verdict.extra.get("changed_lines", 0)
    yield json.dumps({"verdict": verdict.verdict, "reasons": verdict.reasons, "changed_lines": changed})
