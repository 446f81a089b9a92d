"""What live models have cost, and the cap on the whole course."""

from argparse import ArgumentParser, Namespace

from labhour.client import Client, Json
from labhour.commands import subcommands
from labhour.commands.instructor import add_reason, operate
from labhour.printing import output
from labhour_core.models.money import cost_text, dollars_text

_COUNTS = ("calls", "input_tokens", "cached_tokens", "output_tokens")


def define_spend(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    for command in (add("show", show), add("export", export)):
        command.add_argument("--exercise", default="", metavar="EXERCISE", help="only this one")
    capping = add("cap", cap)
    capping.add_argument("dollars", metavar="DOLLARS", help="such as 200, or `none` to lift the cap")
    add_reason(capping)


def show(args: Namespace) -> int:
    """Show what live models have cost, by exercise, model and student."""
    return operate(args, "spend", _spend_text, "exercise")


def export(args: Namespace) -> int:
    """Print CSV, with a row for each exercise, student and model."""
    result = Client.signed_in().operate("export_spend", exercise=args.exercise)
    return output.done(True, result, "") if args.json else output.print_file(result["csv"])


def cap(args: Namespace) -> int:
    """Set one cap in dollars over all exercises. It counts what has been spent already."""
    return operate(args, "cap_course", _cap_text, "dollars", "reason")


def _cap_text(course: Json) -> str:
    if course["cap_dollars"] is None:
        return "The course has no cap."
    spent, most = dollars_text(course["spent_dollars"]), dollars_text(course["cap_dollars"])
    return f"The course has spent {spent} of its cap of {most}."


def _cost(line: Json) -> str:
    cost = cost_text(line["dollars"], line["unpriced_tokens"], line["upper_bound_dollars"] > 0)
    return cost if line.get("cap_dollars") is None else f"{cost} of {dollars_text(line['cap_dollars'])}"


def _spend_text(spent: Json) -> str:
    parts = ["\n".join([f"Spent: {_cost(spent['total'])}. {_cap_text(spent['course'])}", *spent["warnings"]])]
    if bound := spent["total"]["upper_bound_dollars"]:
        parts.append(
            f"{dollars_text(bound)} of this is the most that calls which gave no usage could have cost."
        )
    for by in ("exercise", "model", "student"):
        headers = [by, *(count.replace("_", " ") for count in _COUNTS), "cost"]
        rows = [
            [line["id"], *(f"{line[count]:,}" for count in _COUNTS), _cost(line)] for line in spent[f"{by}s"]
        ]
        parts += [output.table(headers, rows)] if rows else []
    return "\n\n".join(parts)
