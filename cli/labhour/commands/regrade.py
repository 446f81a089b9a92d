"""`labhour regrade`."""

import time
from argparse import ArgumentParser, Namespace

from labhour.client import Client, Json
from labhour.commands import runs
from labhour.commands.instructor import add_reason, records_table
from labhour.printing import output

_PROGRESS_SECONDS = 5


def define_regrade(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE")
    parser.add_argument("--rerun", action="store_true", help="run uploaded agents again, on fresh seeds")
    parser.add_argument("--student", default="", metavar="STUDENT", help="only this student's submissions")
    add_reason(parser)
    runs(parser, regrade)


def regrade(args: Namespace) -> int:
    client = Client.signed_in()
    given = {"exercise": args.exercise, "student": args.student}
    since = client.operate("regrade", **given, reason=args.reason, rerun=args.rerun)["since"]
    output.warn("labhour: regrading. It goes on if you stop waiting.")
    told = time.monotonic()
    while (report := client.operate("regrade_report", **given, since=since))["pending"]:
        if time.monotonic() > told + _PROGRESS_SECONDS:
            told = time.monotonic()
            output.warn(f"labhour: {report['regraded']} done, {report['pending']} to go.")
        time.sleep(0.5)
    output.done(args.json, report, _report_text(report))
    return output.UNCHECKED if report["kept"] else output.DONE


def _report_text(report: Json) -> str:
    changed, kept = report["changed"], report["kept"]
    lines = [f"Regraded: {report['regraded']}. Verdicts changed: {len(changed)}."]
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
