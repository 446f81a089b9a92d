"""`labhour regrade`."""

import time
from argparse import ArgumentParser, Namespace

from labhour.client import Client, Json
from labhour.commands import runs
from labhour.commands.instructor import add_reason, ceiling_text, records_table
from labhour.printing import output

_PROGRESS_SECONDS = 5


def define_regrade(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE")
    parser.add_argument("--rerun", action="store_true", help="run uploaded agents again, on fresh seeds")
    parser.add_argument("--student", default="", metavar="STUDENT", help="only this student's submissions")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="show what would change, and change nothing")
    mode.add_argument(
        "--undo", action="store_true", help="give back the scores from before the latest regrade"
    )
    add_reason(parser)
    runs(parser, regrade)


def regrade(args: Namespace) -> int:
    client = Client.signed_in()
    given = {"exercise": args.exercise, "student": args.student}
    if args.undo:
        report = client.operate("undo_regrade", **given, reason=args.reason)
        return output.done(args.json, report, _report_text(report, "Undone: {}. Verdicts changed back: {}."))
    how = {"rerun": args.rerun, "dry_run": args.dry_run}
    since = client.operate("regrade", **given, **how, reason=args.reason)["since"]
    if not args.dry_run:
        output.warn("labhour: regrading. It goes on if you stop waiting, and --undo takes it back.")
    told = time.monotonic()
    while (report := client.operate("regrade_report", **given, **how, since=since))["pending"]:
        if time.monotonic() > told + _PROGRESS_SECONDS:
            told = time.monotonic()
            output.warn(f"labhour: {report['regraded']} done, {report['pending']} to go.")
        time.sleep(0.5)
    counts = (
        "Tried: {}. Verdicts that would change: {}."
        if args.dry_run
        else "Regraded: {}. Verdicts changed: {}."
    )
    text = _report_text(report, counts)
    if args.dry_run and args.rerun:
        report["rerun"] = client.operate("plan_rerun", **given)
        text += "\nUploaded agents would be run again, so their scores cannot be shown. "
        text += ceiling_text(report["rerun"])
    output.done(args.json, report, text + "\nNothing was changed." * args.dry_run)
    return output.UNCHECKED if report["kept"] else output.DONE


def _report_text(report: Json, counts: str) -> str:
    changed, kept = report["changed"], report["kept"]
    lines = [counts.format(report["regraded"], len(changed))]
    if changed:
        fields = "student", "name", "submission", "before", "after", "score_before", "score_after", "reasons"
        lines.append(records_table(changed, *fields))
    if kept:
        lines.append(f"Could not be regraded, so their earlier verdicts stand: {len(kept)}.")
        lines.append(records_table(kept, "student", "submission", "verdict", "why"))
    lines += [
        f"The task {one['task']} is not in the attempts of: {', '.join(one['students'])}. They were scored "
        "without it. --rerun runs uploaded agents on every task."
        for one in report["lacking"]
    ]
    return "\n".join(lines)
