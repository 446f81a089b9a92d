import base64
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from labhour.client import Client, Json
from labhour.commands import subcommands
from labhour.commands.final import final
from labhour.commands.instructor import add_exercise_and_student, add_reason, operate, records_table
from labhour.commands.marks import add_marking
from labhour.commands.records import download_to
from labhour.printing import output
from labhour.printing.scorecard import grade_lines
from labhour.printing.scores import grade_text
from labhour_core.inputs.text import clip
from labhour_core.limits import ROSTER_BYTES
from labhour_core.results.grades import Grade
from labhour_core.results.wording import lapse, score_text


def define_grades(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    exporting = add("export", export)
    exporting.add_argument("--format", default="csv", choices=("csv", "canvas", "moodle"), type=str.lower)
    scale = exporting.add_mutually_exclusive_group()
    scale.add_argument("--percent", action="store_true", help="out of 100: the default for Moodle")
    scale.add_argument(
        "--points", action="store_true", help="in each exercise's points: the default elsewhere"
    )
    exporting.add_argument("--excel", type=Path, metavar="FILE", help="save an .xlsx workbook instead")
    for command in (exporting, add("list", list_grades)):
        command.add_argument("--exercise", default="", metavar="EXERCISE", help="only this one")
        command.add_argument("--section", default="", metavar="SECTION", help="only this one")
    add_exercise_and_student(add("submissions", submissions))
    checking = add("checks", checks)
    checking.add_argument("exercise", metavar="EXERCISE")
    checking.add_argument(
        "--handed-in", action="store_true", help="the attempts that stand, not the latest runs"
    )
    running = add("final", final)
    running.add_argument("exercise", metavar="EXERCISE")
    running.add_argument("--student", default="", metavar="ID", help="only this student's team")
    running.add_argument("--yes", action="store_true", help="do not ask first")
    add_marking(add)
    add("copies", copies).add_argument("exercise", metavar="EXERCISE")
    showing = add("show", show)
    showing.add_argument("submission", metavar="SUBMISSION")
    showing.add_argument("--packet", type=Path, metavar="FILE", help="also save the packet, as a zip")
    downloading = add("download", download)
    downloading.add_argument("exercise", metavar="EXERCISE")
    downloading.add_argument("file", type=Path, metavar="FILE", help="such as project.zip")
    downloading.add_argument("--section", default="", metavar="SECTION", help="only this one")
    overriding = add("override", override)
    add_exercise_and_student(overriding)
    overriding.add_argument("score", type=score, metavar="SCORE", help="from 0 to 1, or `none` to undo")
    add_reason(overriding, required=True)
    commenting = add("comment", comment)
    add_exercise_and_student(commenting)
    commenting.add_argument("text", metavar="TEXT", help="'' removes the comment")
    importing = add("import", import_marks)
    importing.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="with id, and any of exercise, score, points, comment, reason, and a column for each item",
    )
    importing.add_argument("--exercise", default="", metavar="EXERCISE", help="for rows that name none")
    importing.add_argument("--dry-run", action="store_true", help="show what would change, and save nothing")
    importing.add_argument("--replace", action="store_true", help="also change marks that others gave")
    add_reason(importing)


def checks(args: Namespace) -> int:
    """Show how many episodes of a world lab missed each check of each task."""

    def text(results: Json) -> str:
        rows = [
            (
                task["task"],
                score_text(task["score"]),
                f"{lapse(True)}: " * check["is_never"] + check["name"],
                f"{check['missed']} of {task['episodes']}",
            )
            for task in results["tasks"]
            for check in task["checks"]
        ]
        return (
            output.table(("task", "mean score", "check", "missed"), rows)
            if rows
            else "No episode is scored yet."
        )

    return operate(args, "results", text, "exercise", "handed_in")


def export(args: Namespace) -> int:
    """Print the gradebook as CSV: in points, or for Moodle in percentages."""
    client = Client.signed_in()
    chosen = {"exercise": args.exercise, "section": args.section}
    if args.percent or args.points:
        chosen["percent"] = args.percent
    if args.excel:
        args.excel.write_bytes(base64.b64decode(client.operate("export_workbook", **chosen)["xlsx"]))
        return output.done(args.json, {"file": str(args.excel)}, f"Saved the gradebook to {args.excel}.")
    result = client.operate("export_grades", format=args.format, **chosen)
    del result["out_of"]
    if args.json:
        return output.done(True, result, "")
    if result["left_out"]:
        output.warn(
            "labhour: Moodle could not find these students, so the file leaves them out. Give them an email "
            f"in the roster, or enter their grades there by hand: {', '.join(result['left_out'])}."
        )
    return output.print_file(result["csv"])


def list_grades(args: Namespace) -> int:
    """Show the gradebook, and failures per gate."""
    return operate(args, "grades", _book_text, "exercise", "section")


def comment(args: Namespace) -> int:
    """Leave a comment that the student sees beside their grade."""
    text = (
        f"{args.student} in {args.exercise}: {'the comment is saved' if args.text.strip() else 'no comment'}."
    )
    return operate(args, "comment", lambda _: text, "exercise", "student", "text")


def import_marks(args: Namespace) -> int:
    """Set marks, overrides and comments from a CSV or .xlsx file: every row, or none."""
    with args.file.open("rb") as file:
        data = file.read(ROSTER_BYTES + 1)
    query = {"exercise": args.exercise, "reason": args.reason, "dry_run": str(args.dry_run)}
    done = Client.signed_in().upload("marks", data, **query, replace=str(args.replace))
    rows = [
        [one["student"], one["exercise"], "override", score_text(one["score"])] for one in done["overrides"]
    ]
    rows += [
        [one["student"], one["exercise"], "comment", clip(one["comment"], 60)] for one in done["comments"]
    ]
    rows += [[one["student"], one["exercise"], one["item"], _imported(one)] for one in done["marks"]]
    shown = [[*row[:3], "(removed)" if row[3] in (None, "") else row[3]] for row in rows]
    counts = f"Overrides: {len(done['overrides'])}. Comments: {len(done['comments'])}."
    counts = f"Marks: {len(done['marks'])}. " * bool(done["marks"]) + counts
    text = f"{output.table(('student', 'exercise', 'what', 'to'), shown)}\n\n{counts} "
    return output.done(args.json, done, text + ("Saved." if done["saved"] else "Nothing was saved."))


def _imported(mark: Json) -> str:
    was = ", in place of {was:g} from {was_by}".format(**mark) if mark["was_by"] else ""
    return ("no mark" if mark["points"] is None else f"{mark['points']:g}") + was


def submissions(args: Namespace) -> int:
    """List the submissions that count for one student, newest first."""

    def text(rows: list[Json]) -> str:
        ungraded: Json = {"verdict": None, "evidence": None, "reasons": []}
        flat = [ungraded | (row["summary"] or {}) | row for row in rows]
        return records_table(
            flat, "id", "student", "submitted_at", "purpose", "late", "verdict", "evidence", "reasons"
        )

    return operate(args, "student_submissions", text, "exercise", "student")


def show(args: Namespace) -> int:
    """Show one submission's verdict, and those that it replaced."""
    client = Client.signed_in()
    found = client.submission(args.submission)
    if args.packet:
        args.packet.write_bytes(b"".join(client.download("submissions", args.submission, "packet")))
    lines = ["{student} in {exercise}, at {submitted_at}".format(**found) + ", late" * found["late"]]
    lines += [f"Earlier: {old['verdict']['verdict']}, at {old['at']}" for old in found["history"]]
    lines += found["notes"]
    lines += grade_lines(Grade.from_json(found["verdict"])) if found["verdict"] else ["Not graded yet."]
    return output.done(args.json, found, "\n".join(lines))


def download(args: Namespace) -> int:
    """Save every team's files as one zip, with an index."""
    file = args.file.expanduser()  # Windows's shells leave a ~ as it is
    size = download_to(file, "uploads", exercise=args.exercise, section=args.section)
    text = f"Saved the submissions of {args.exercise} to {file} ({size} bytes). Its index.csv lists them."
    return output.done(args.json, {"file": str(file), "bytes": size}, text)


def override(args: Namespace) -> int:
    """Set one student's score by hand."""
    text = f"{args.student} in {args.exercise}: {'no override' if args.score is None else args.score}."
    return operate(args, "override", lambda _: text, "exercise", "student", "score", "reason")


def copies(args: Namespace) -> int:
    """List submissions that are the lab's reference or another student's. It changes no grade."""

    def text(found: Json) -> str:
        rows = [copy | {"same_as": _same_as(copy)} for copy in found["copies"]]
        table = records_table(rows, "student", "name", "submission", "files", "same_as")
        return table if rows else "None is flagged."

    return operate(args, "copies", text, "exercise")


def _same_as(copy: Json) -> list[str]:
    unnamed = copy["others"] - len(copy["same_as"])
    named = [one["student"] for one in copy["same_as"]]
    return ["the reference"] * copy["reference"] + named + [f"others: {unnamed}"] * bool(unnamed)


def score(text: str) -> float | None:
    if text.lower() == "none":
        return None
    if not 0 <= (value := float(text.replace(",", "."))) <= 1:
        raise ArgumentTypeError("must be from 0 to 1, the share of the exercise's points, or none")
    return value


def _cell_text(cell: Json, points: float) -> str:
    notes = [cell["evidence"], "passed late" * (cell["passed_late"] and not cell["late"])]
    return ", ".join(filter(None, [grade_text(cell, points), *notes]))


def _book_text(book: Json) -> str:
    rows = [
        [
            *(row["id"], row["name"]),
            *(_cell_text(cell, book["points"][name]) for name, cell in row["cells"].items()),
            f"{row['total']:g}",
        ]
        for row in book["students"]
    ]
    failures = [
        f"Failures in {exercise}: {', '.join(f'{gate} {count}' for gate, count in gates.items())}"
        for exercise, gates in book["failures_per_gate"].items()
        if gates
    ]
    return "\n".join([output.table(["id", "name", *book["exercises"], "total"], rows), *failures])
