"""`labhour rehearse`."""

import signal
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from rich.console import Console
from rich.progress import Progress

from labhour.client import Client, Json
from labhour.commands import runs
from labhour.config import labs_folder
from labhour.printing import output
from labhour_core.errors import Unchecked
from labhour_core.labs.catalog import Catalog, Lab
from labhour_ops.rehearsal.lesson import Part, hold, plan
from labhour_ops.rehearsal.scenario import has_scenarios

_MOST_STUDENTS = 1000
_SHOWN_SURPRISES = 10
_COLUMNS = ("pass", "fail", "error", "witnessed", "unexpected")


def define_rehearse(parser: ArgumentParser) -> None:
    parser.add_argument("labs", metavar="LAB", nargs="*", help="default: every built-in lab")
    parser.add_argument("--students", metavar="N", type=_count, default=60, help="default: 60")
    parser.add_argument(
        "--agents",
        metavar="N",
        type=_count,
        help="how many of them work each world lab (default: one for each scenario)",
    )
    parser.add_argument("--keep", action="store_true", help="leave the simulated class on the board")
    runs(parser, rehearse)


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_STUDENTS):
        raise ArgumentTypeError(f"must be a number from 1 to {_MOST_STUDENTS}")
    return int(text)


def rehearse(args: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began, keep = time.monotonic(), False
    with closing(Client.signed_in()) as client:
        labs, has_sandbox = _labs(args.labs), _has_sandbox(client)
        parts = plan(labs, args.students, args.agents, has_sandbox)
        try:
            _with_progress(client, [lab.name for lab in labs], args.students, parts)
            board, keep = _board(client), args.keep
        finally:
            if not keep:
                client.operate("end_rehearsal")
    surprises = [_surprise(part) for part in parts if not part.as_expected]
    report = {
        "ok": not surprises,
        "students": args.students,
        "packets": len(parts),
        "seconds": round(time.monotonic() - began, 1),
        "sandbox": has_sandbox,
        "kept": keep,
        "labs": {lab.name: _tally([part for part in parts if part.lab is lab]) for lab in labs},
        "unexpected": surprises,
    }
    output.done(args.json, report, _summary(report, board))
    return output.FAILED if surprises else output.DONE


def _labs(names: Sequence[str]) -> list[Lab]:
    if names:
        return [Catalog(labs_folder()).get(name) for name in dict.fromkeys(names)]
    return [lab for lab in map(Catalog().get, Catalog().names()) if has_scenarios(lab)]


def _board(client: Client) -> str:
    """Left to itself, the board would show a real exercise where one is open."""
    simulated = [one["id"] for one in client.status()["exercises"] if one["simulated"]]
    return f"{client.url}/board" + "".join(f"?exercise={newest}" for newest in simulated[-1:])


def _has_sandbox(client: Client) -> bool:
    """Stops at once if a part that the rehearsal needs is down. It needs no live backend."""
    checks = {check["name"]: check for check in client.operate("doctor")["checks"]}
    for name in ("redis", "proxy", "tools", "grader", "sandbox"):
        if checks[name]["status"] == "failed":
            raise Unchecked("stack_unreachable", f"The rehearsal cannot begin. {checks[name]['message']}")
    return bool(checks["sandbox"]["status"] == "ok")


def _with_progress(client: Client, labs: list[str], students: int, parts: Sequence[Part]) -> None:
    title = f"{students} simulated students are working {labs[0] if len(labs) == 1 else f'{len(labs)} labs'}"
    if not sys.stderr.isatty():
        output.warn(f"labhour: {title}.")
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(title, total=2 * len(parts))
        cast = client.operate("begin_rehearsal", students=students, labs=labs)
        hold(parts, cast, client, partial(Client, client.url), lambda: progress.advance(task))


def _tally(parts: Sequence[Part]) -> Json:
    outcomes = [part.got for part in parts if part.got]
    counts = Counter(word for outcome in outcomes for word in (outcome.verdict, outcome.evidence))
    counts["unexpected"] = sum(not part.as_expected for part in parts)
    reasons = Counter(reason for outcome in outcomes for reason in outcome.reasons or sorted(outcome.missed))
    return {**{column: counts[column] for column in _COLUMNS}, "reasons": dict(reasons.most_common())}


def _surprise(part: Part) -> Json:
    return {
        "student": part.student,
        "lab": part.lab.name,
        "way": part.scenario.name,
        "expected": part.scenario.due(),
        "got": part.scenario.described(part.got) if part.got else "no verdict",
        "detail": part.trouble,
    }


def _summary(report: Json, board: str) -> str:
    labs, surprises = report["labs"], report["unexpected"]
    rows = [[lab, *(tally[column] for column in _COLUMNS)] for lab, tally in labs.items()]
    lines = [output.table(["lab", *_COLUMNS], rows), "", "Reasons given:"]
    for lab, tally in labs.items():
        lines += [f"  {lab:<17} {count:>3}  {reason}" for reason, count in tally["reasons"].items()]
    lines.append("")
    if not report["sandbox"]:
        lines.append(
            "This stack has no sandbox, so patches were expected to end in error: sandbox_unavailable."
        )
    for one in surprises[:_SHOWN_SURPRISES]:
        lines.append("{student}, who {way} in {lab}: expected {expected}, got {got}. {detail}".format(**one))
    total = (
        f"{report['packets']} packets from {report['students']} simulated students, in {report['seconds']} s"
    )
    lines.append(
        f"{total}: {len(surprises)} unexpected." if surprises else f"{total}: all graded as expected."
    )
    kept = f"They stay on the board until the next rehearsal, and are in no export: {board}"
    return "\n".join(
        [*lines, kept if report["kept"] else "They have been removed; --keep leaves them on the board."]
    )
