"""What the instructor's commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from labhour.client import Client, Json
from labhour.printing import output
from labhour_core.models.money import dollars_text


def operate(args: Namespace, name: str, show: Callable[[Any], str], *fields: str, **more: Any) -> int:
    """Run one of the console's operations on these fields of `args`, and print its result."""
    result = Client.signed_in().operate(name, **{field: getattr(args, field) for field in fields}, **more)
    return output.done(args.json, result, show(result))


def add_reason(parser: ArgumentParser, *, required: bool = False) -> None:
    parser.add_argument("--reason", required=required, default="", metavar="TEXT", help="why, for the ledger")


def add_exercise_and_student(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE")
    parser.add_argument("student", metavar="STUDENT", help="the id in the roster")


def records_table(records: Sequence[Json], *fields: str) -> str:
    def cell(value: Any) -> Any:
        return (
            ", ".join(value)
            if isinstance(value, list)
            else "yes" * value
            if isinstance(value, bool)
            else value
        )

    headers = [field.replace("_", " ") for field in fields]
    return output.table(headers, [[cell(record[field]) for field in fields] for record in records])


def ceiling_text(most: Json) -> str:
    if not most["tokens"]:
        return f"Episodes: {most['episodes']:,}. The scripted model answers them, at no cost."
    cost = (
        "which are unpriced"
        if most["dollars"] is None
        else f"and cost at most {dollars_text(most['dollars'])}"
    )
    return f"Episodes: {most['episodes']:,}. They can use at most {most['tokens']:,} tokens, {cost}."
