import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from labhour import output
from labhour.client import Client, Json
from labhour.commands import runs, subcommands
from labhour.commands.instructor import add_exercise_and_student, add_reason, operate, records_table


def define_grades(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    exporting = add("export", export)
    exporting.add_argument("--format", default="csv", choices=("csv", "canvas", "moodle"), type=str.lower)
    for command in (exporting, add("list", list_grades)):
        command.add_argument("--exercise", default="", metavar="EXERCISE", help="only this one")
    add_exercise_and_student(add("submissions", submissions))
    showing = add("show", show)
    showing.add_argument("submission", metavar="SUBMISSION")
    showing.add_argument("--packet", type=Path, metavar="FILE", help="also save the packet, as a zip")
    overriding = add("override", override)
    add_exercise_and_student(overriding)
    overriding.add_argument("score", type=score, metavar="SCORE", help="from 0 to 1, or `none` to undo")
    add_reason(overriding, required=True)


def export(args: Namespace) -> int:
    """Print the gradebook as CSV. A pass is 1, a fail is 0, and all else is blank."""
    result = Client.signed_in().operate("export_grades", format=args.format, exercise=args.exercise)
    return output.done(True, result, "") if args.json else output.print_file(result["csv"])


def list_grades(args: Namespace) -> int:
    """Show the gradebook, and failures per gate."""
    return operate(args, "grades", _book_text, "exercise")


def submissions(args: Namespace) -> int:
    """List the submissions that count for one student, newest first."""

    def text(rows: list[Json]) -> str:
        flat = [{"verdict": None, "evidence": None, "reasons": []} | row["summary"] | row for row in rows]
        return records_table(flat, "id", "student", "submitted_at", "late", "verdict", "evidence", "reasons")

    return operate(args, "student_submissions", text, "exercise", "student")


def show(args: Namespace) -> int:
    """Show one submission's verdict, and those that it replaced."""
    client = Client.signed_in()
    found = client.submission(args.submission)
    if args.packet:
        args.packet.write_bytes(b"".join(client.download("submissions", args.submission, "packet")))
    lines = ["{student} in {exercise}, at {submitted_at}".format(**found) + ", late" * found["late"]]
    lines += [f"Earlier: {old['verdict']['verdict']}, at {old['at']}" for old in found["history"]]
    lines += output.verdict_text(found["verdict"]) if found["verdict"] else ["Not graded yet."]
    return output.done(args.json, found, "\n".join(lines))


def override(args: Namespace) -> int:
    """Set one student's score by hand."""
    text = f"{args.student} in {args.exercise}: {'no override' if args.score is None else args.score}."
    return operate(args, "override", lambda _: text, "exercise", "student", "score", "reason")


def define_regrade(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE")
    add_reason(parser)
    runs(parser, regrade)


def regrade(args: Namespace) -> int:
    client = Client.signed_in()
    started = client.operate("regrade", exercise=args.exercise, reason=args.reason)
    output.warn("labhour: regrading. It goes on if you stop waiting.")
    while (report := client.operate("regrade_report", **started))["pending"]:
        time.sleep(0.5)
    changed = report["changed"]
    lines = [f"Regraded: {report['regraded']}. Verdicts changed: {len(changed)}."]
    lines += (
        [records_table(changed, "student", "name", "submission", "before", "after", "reasons")]
        if changed
        else []
    )
    return output.done(args.json, report, "\n".join(lines))


def score(text: str) -> float | None:
    if text.lower() == "none":
        return None
    if not 0 <= (value := float(text.replace(",", "."))) <= 1:
        raise ValueError(text)
    return value


def _cell_text(cell: Json) -> str:
    notes = [
        cell["evidence"],
        "late" * cell["late"],
        "passed late" * (cell["passed_late"] and not cell["late"]),
    ]
    text = ", ".join(filter(None, [cell["verdict"] or "being graded" * bool(cell["submissions"]), *notes]))
    return f"{cell['score']:g} by override; {text}".rstrip("; ") if cell["override_reason"] else text


def _book_text(book: Json) -> str:
    rows = [[row["id"], row["name"], *map(_cell_text, row["cells"].values())] for row in book["students"]]
    failures = [
        f"Failures in {exercise}: {', '.join(f'{gate} {count}' for gate, count in gates.items())}"
        for exercise, gates in book["failures_per_gate"].items()
        if gates
    ]
    return "\n".join([output.table(["id", "name", *book["exercises"]], rows), *failures])
