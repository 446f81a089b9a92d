"""One module for each command or family of commands. `labhour.main` lists them."""

from argparse import ArgumentParser, HelpFormatter, Namespace
from collections.abc import Callable
from typing import Any

Run = Callable[[Namespace], int]


class Parser(ArgumentParser):
    """Its help has a fixed width: argparse would import shutil, on every run, to ask the terminal's."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=lambda prog: HelpFormatter(prog, width=78), **options)

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A `command` is all that follows the first `--`. argparse may drop a later one from it."""
        parsed = super().parse_args(args, namespace)
        if self.get_default("command") == [] and "--" in args:
            parsed.command = args[args.index("--") + 1 :] or self.error("name the command after --")
        return parsed


class _AnyOrder(Parser):
    """Lets a list of words follow an option, as in `open LAB --id ID live=all`."""

    _inside = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Before Python 3.13, the intermixed parser calls this method again.
        if self._inside:
            return super().parse_known_args(args, namespace)
        self._inside = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._inside = False


def runs(parser: ArgumentParser, run: Run) -> None:
    """Make `run` this parser's action, and give it `--json`. `run` returns the exit code."""
    parser.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
    parser.set_defaults(run=run)


def subcommands(parser: ArgumentParser) -> Callable[[str, Run], ArgumentParser]:
    """A function that adds a subcommand, described by the first line of its action's docstring."""
    group = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=_AnyOrder)

    def add(name: str, run: Run) -> ArgumentParser:
        summary = (run.__doc__ or "").partition("\n")[0]
        child = group.add_parser(name, help=summary, description=summary)
        runs(child, run)
        return child

    return add
