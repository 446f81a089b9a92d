"""`labhour check`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from labhour.commands import runs
from labhour.offline.gating import check_packet
from labhour.printing import output
from labhour.printing.scorecard import print_grade


def define_check(parser: ArgumentParser) -> None:
    parser.add_argument("lab", metavar="LAB")
    parser.add_argument("folder", metavar="DIR", type=Path, help="the packet: a folder or a zip")
    parser.add_argument("--exercise", metavar="ID", help="today's id, in place of the one in exercise.json")
    runs(parser, _check)


def _check(args: Namespace) -> int:
    lab, grade = check_packet(args.lab, args.folder, args.exercise)
    status = print_grade(grade, args.json)
    if any(each.startswith("checked_on_server:") for each in grade.warnings) and not args.json:
        output.say(
            "  This is not your grade. The lab has private rules, which the server checks when you submit."
        )
    if lab.spec.sandbox and grade.verdict == "pass" and not args.json:
        output.say("  The patch has not been run. The server runs it, with hidden cases, when you submit.")
    if lab.spec.marking and not args.json:
        output.say(f"  Staff mark these by hand: {', '.join(item.name for item in lab.spec.marking.items)}.")
    return status
