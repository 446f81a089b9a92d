"""Carrying a course into its next term."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from labhour.client import Client
from labhour.commands import subcommands
from labhour.commands.instructor import records_table
from labhour.printing import output
from labhour_core.inputs.files import json_object, read_doc, read_file


def define_course(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    add("export", export).add_argument("file", type=Path, metavar="FILE", help="such as course.json")
    importing = add("import", import_file)
    importing.add_argument("file", type=Path, metavar="FILE")
    importing.add_argument(
        "--shift-days", type=int, default=0, metavar="N", help="move every date; 182 is 26 weeks"
    )
    importing.add_argument("--dry-run", action="store_true", help="show the new dates, and change nothing")


def export(args: Namespace) -> int:
    """Save the exercises, policies and dates, with nothing of any student."""
    plan = Client.signed_in().operate("export_course")
    args.file.write_text(json.dumps(plan, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    saved = {"file": str(args.file), "exercises": len(plan["exercises"])}
    text = "Saved the course to {file}. Exercises: {exercises}. It holds nothing of any student."
    return output.done(args.json, saved, text.format_map(saved))


def import_file(args: Namespace) -> int:
    """Add a saved course's exercises to this class, with their dates moved."""
    plan = read_doc(read_file(args.file), str(args.file), json_object).value
    given = {"plan": plan, "shift_days": args.shift_days, "dry_run": args.dry_run}
    found = Client.signed_in().operate("import_course", **given)
    table = records_table(found["exercises"], "id", "lab", "open", "opens_at", "closes_at")
    lines = [table, "", *found["warnings"]]
    if args.shift_days % 7:
        lines.append(f"{args.shift_days} days are not whole weeks, so the days of the week have changed.")
    count = len(found["exercises"])
    lines.append("Nothing was changed." if args.dry_run else f"Exercises imported: {count}.")
    return output.done(args.json, found, "\n".join(lines))
