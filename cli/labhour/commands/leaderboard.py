"""`labhour leaderboard`."""

from argparse import ArgumentParser, Namespace

from labhour.client import Client, Json
from labhour.commands import runs
from labhour.printing import output
from labhour_core.models.money import dollars_text
from labhour_core.results.grades import Figures
from labhour_core.results.wording import interval_text, score_text


def define_leaderboard(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE")
    parser.add_argument(
        "--public", action="store_true", help="the public tasks, even once the final run is released"
    )
    runs(parser, leaderboard)


def leaderboard(args: Namespace) -> int:
    board = Client.signed_in().leaderboard(args.exercise)
    final = None if args.public else board["final"]
    entries = (final or board["public"])["entries"]
    about = (
        "The final run, on the hidden tasks."
        if final
        else "The public tasks. An agent can be fitted to them, so this is never a grade."
    )
    table = output.table(
        ("rank", "name", "score", "95% interval", "tokens", "dollars", ""), list(map(_row, entries))
    )
    legend = (
        "Costs are for one episode. An entry is ranked below another only if their intervals do not overlap."
    )
    text = "\n\n".join([about, table, legend] if entries else [about, "Nobody has a score yet."])
    listed = [{"name": _name(one)} | {field: one[field] for field in Figures._fields} for one in entries]
    return output.done(args.json, listed, text)


def _name(entry: Json) -> str:
    return f"{entry['name']} ({', '.join(entry['students'])})" if entry["students"] else str(entry["name"])


def _row(entry: Json) -> list[str]:
    marks = {"you": entry["is_own"], "baseline": entry["is_baseline"], "frontier": entry["on_frontier"]}
    return [
        f"{entry['rank']}{' (tied)' * entry['tied']}",
        _name(entry),
        score_text(entry["score"]),
        interval_text(entry["low"], entry["high"]),
        f"{entry['tokens']:,}",
        "unpriced" if entry["dollars"] is None else dollars_text(entry["dollars"]),
        ", ".join(mark for mark, holds in marks.items() if holds),
    ]
