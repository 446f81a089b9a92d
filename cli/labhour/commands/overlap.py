"""`labhour overlap`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from labhour.commands import runs
from labhour.printing import output
from labhour.printing.timeline import LEGEND, Moment, Overlap, draw, read_steps
from labhour_core.inputs.text import clip, decode


def define_overlap(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a trace, or the output of `labhour ledger` (default: stdin, or else the class's ledger)",
    )
    parser.add_argument("--exercise", metavar="ID", help="of the class's ledger, only this exercise")
    runs(parser, _overlap)


def _steps(args: Namespace) -> list[Moment]:
    if args.file not in (None, "-"):
        return read_steps(decode(Path(args.file).read_bytes(), args.file), args.file)
    from_stdin = args.file == "-" or not (args.exercise or sys.stdin.isatty())
    piped = sys.stdin.buffer.read() if from_stdin else b""
    if piped or args.file:
        return read_steps(decode(piped, "stdin"), "stdin")
    from labhour.client import Client

    with closing(Client.signed_in()) as client:
        lines = b"".join(client.download("instructor", "ledger", exercise=args.exercise))
    return read_steps(lines.decode("ascii"), "the ledger")


def _overlap(args: Namespace) -> int:
    timeline = draw(_steps(args))
    lanes = timeline.lanes
    value = {
        "overlapping": [student for student, lane in lanes.items() if lane.overlaps],
        "students": [
            {"student": student, "overlaps_at": lane.overlaps, "timeline": lane.drawn}
            for student, lane in lanes.items()
        ],
    }
    return output.done(args.json, value, _picture(timeline) if lanes else "There are no calls to draw.")


def _picture(timeline: Overlap) -> str:
    names = {student: clip(student, 24) for student in timeline.lanes}
    width = max(map(len, names.values()))
    overlapping = [
        f"{student} (first at t={lane.overlaps[0]:g})"
        for student, lane in timeline.lanes.items()
        if lane.overlaps
    ]
    return "\n".join(
        [
            f"t={timeline.start:g} to t={timeline.end:g}, {timeline.step:.3g} to a column",
            *(f"{names[student]:<{width}}  |{lane.drawn}|" for student, lane in timeline.lanes.items()),
            LEGEND,
            f"Overlapping starts: {', '.join(overlapping) or 'none'}",
        ]
    )
