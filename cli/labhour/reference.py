"""`python -m labhour.reference DIR` writes the reference pages that come from the code."""

import sys
from argparse import SUPPRESS, Action, ArgumentParser
from collections.abc import Iterable, Iterator
from pathlib import Path

from labhour.main import COMMANDS, command_parser
from labhour_core.results.hints import GROUPS
from labhour_grader.gates import gate_names, load_gate

REGENERATE = ".venv/bin/python -m labhour.reference docs/reference"

_COMMANDS = """\
With `--json`, every command prints one JSON value on stdout and nothing else. A refusal is
`{"status": "refused", "errors": [codes], "message"}`, and what could not be checked is an `error` verdict.
Wrong usage prints only to stderr.

| exit code | meaning |
|---|---|
| 0 | pass, or done |
| 1 | fail, or refused |
| 2 | wrong usage |
| 3 | could not be checked: a file is missing or unreadable, or the class cannot be reached |

There are two exceptions: `gate shape` fails with 2, and `run` passes on its command's exit code.

The class and the key come from `LABHOUR_URL` and `LABHOUR_KEY`, else from `labhour login`, else
from `./.env`.
"""
_CODES = """\
Each finding in a verdict has a code and, unless the lab brings its own, the hint below. `<key>` and the like
stand for a name from the student's files. [The gates](gates.md) say when each code is given, and
[the HTTP reference](http.md) has the proxy's error codes.
"""


def pages() -> dict[str, str]:
    return {
        "commands.md": _page("Commands", "the command's parsers", _COMMANDS, _commands()),
        "codes.md": _page(
            "Reason codes", "each gate's `HINTS` and `labhour_core.results.hints`", _CODES, _codes()
        ),
    }


def _page(title: str, source: str, opening: str, sections: Iterable[str]) -> str:
    origin = f"This page is generated from {source}, by\n`{REGENERATE}`."
    return "\n\n".join([f"# {title}", opening.rstrip(), *sections, f"---\n{origin}\n"])


def _table(headers: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    cells = [(f"`{name}`", text) for name, text in rows]
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (headers, *cells)]
    return "\n".join(f"| {line} |" for line in (lines[0], "--- | ---", *lines[1:]))


def _codes() -> Iterator[str]:
    of_gates = {f"The {name} gate": load_gate(name).hints for name in gate_names()}
    for title, hints in (*GROUPS.items(), *of_gates.items()):
        yield from (f"## {title}", _table(("code", "hint"), hints.items()))


def _commands() -> Iterator[str]:
    for title, group in COMMANDS.items():
        yield f"## {title}"
        for name in group:
            yield from _command(f"labhour {name}", command_parser(name))


def _command(name: str, parser: ArgumentParser) -> Iterator[str]:
    """Not argparse's own help, whose layout differs between versions of Python."""
    actions = [one for one in parser._actions if one.dest not in ("help", "json") and one.help != SUPPRESS]
    children = next((one.choices for one in actions if isinstance(one.choices, dict) and one.nargs), None)
    if children:
        for word, child in children.items():
            yield from _command(f"{name} {word}", child)
        return
    # What takes all the remaining words must come last.
    actions.sort(key=lambda one: (one.nargs == "...", bool(one.option_strings)))
    yield from (f"### {name}", str(parser.description))
    yield f"```\n{' '.join([name, *map(_usage, actions)])}\n```"
    if explained := [(_spelled(one), one.help % vars(one)) for one in actions if one.help]:
        yield _table(("argument", "meaning"), explained)


def _spelled(action: Action) -> str:
    choices = "|".join(map(str, action.choices or ()))
    value = "" if action.nargs == 0 else str(action.metavar or choices or action.dest.upper())
    return " ".join([*action.option_strings[-1:], value]).strip()


def _usage(action: Action) -> str:
    text = _spelled(action) + "…" * (action.nargs in ("+", "*", "..."))
    optional = action.nargs in ("?", "*") or (action.option_strings and not action.required)
    return f"[{text}]" if optional else text


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(f"Name the folder to write to, as in: {REGENERATE}")
    for file, page in pages().items():
        Path(sys.argv[1], file).write_bytes(page.encode())
