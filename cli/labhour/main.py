"""The `labhour` command. It imports only the module of the command that was asked for."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from labhour.commands import Parser
from labhour.printing import output
from labhour_core.errors import Refusal, Unchecked
from labhour_core.release import VERSION

# Each command is `define_<name>(parser)` in its module under labhour.commands.
COMMANDS = {
    "For students": {
        "login": ("account", "Sign in to a class."),
        "logout": ("account", "Forget the saved sign-in."),
        "status": ("account", "Show the open exercises and what you have left."),
        "start": ("start", "Copy a lab's starter files into a folder."),
        "tools": ("tools", "Serve a lab's tools and scripted model on this laptop."),
        "run": ("run", "Run a command in a new session."),
        "eval": ("eval", "Run your agent on a world lab's tasks, and score it."),
        "dual-run": ("dual_run", "Run a command in two fresh sessions, and compare the tool calls."),
        "transcript": ("transcript", "Print all that was said in a session."),
        "compare": ("transcript", "Show where two sessions first part."),
        "replay": ("replay", "Run a command on a session's recorded replies, at no cost."),
        "trace": ("trace", "Write a lab's files from what the ledger saw."),
        "collect": ("collect", "Turn a coding agent's working tree into a report and a diff."),
        "gate": ("gate", "Run one gate on local files."),
        "check": ("check", "Grade a whole packet offline."),
        "submit": ("submit", "Upload a packet and wait for its verdict."),
        "choose": ("submit", "Name the upload that counts for a final run or marks."),
        "appeal": ("marks", "Ask staff for another look at a grade."),
        "leaderboard": ("leaderboard", "Show each team's score and cost."),
        "overlap": ("overlap", "Draw who is in flight and who waits."),
        "fingerprint": ("fingerprint", "Print the fingerprint of each run."),
    },
    "For instructors": {
        "roster": ("roster", "Import the roster, and manage keys."),
        "staff": ("staff", "Give TAs and other instructors keys of their own."),
        "exercise": ("exercise", "Open, list, change and close exercises."),
        "course": ("course", "Carry exercises, policies and dates into next term."),
        "room": ("room", "Watch the room and rescue students."),
        "grades": ("grades", "Read, mark, release and export grades."),
        "regrade": ("regrade", "Grade an exercise's submissions again under the current lab."),
        "spend": ("spend", "See what live models have cost, and cap it."),
        "ledger": ("records", "Print the ledger as JSON Lines, oldest first."),
        "lab": ("lab", "Write and test your own labs."),
        "rehearse": ("rehearse", "Take simulated students through the built-in labs, or your own."),
    },
    "For running the stack": {
        "serve": ("serve", "Run the stack as local processes, without Docker."),
        "doctor": ("doctor", "Check each service, the worker and the upstream."),
        "audit": ("records", "Recompute every counter from the ledger."),
        "backup": ("records", "Save the whole class to a file."),
        "restore": ("records", "Load a backup into an empty stack."),
        "purge": ("records", "Remove the whole class's data, or an exercise's transcripts."),
    },
}
_OF_PARTICULAR_LABS = ("dual-run", "collect", "overlap", "fingerprint")
_ALL = {name: entry for group in COMMANDS.values() for name, entry in group.items()}


def command_parser(name: str) -> argparse.ArgumentParser:
    module, summary = _ALL[name]
    parser = Parser(prog=f"labhour {name}", description=summary)
    getattr(import_module(f"labhour.commands.{module}"), f"define_{name.replace('-', '_')}")(parser)
    return parser


class _TopParser(argparse.ArgumentParser):
    def format_help(self) -> str:
        """One screen: what a student's usual commands do, and the names of the others."""
        from textwrap import fill

        (title, students), *others = COMMANDS.items()
        others.insert(0, ("For particular labs", {name: students[name] for name in _OF_PARTICULAR_LABS}))
        lines = [
            "usage: labhour COMMAND [--help], or labhour --version",
            f"{title}:",
            *(
                f"  {name:<12} {summary}"
                for name, (_, summary) in students.items()
                if name not in _OF_PARTICULAR_LABS
            ),
            *(fill(f"{whose}: {', '.join(group)}", 80, subsequent_indent="  ") for whose, group in others),
        ]
        return "\n".join(lines) + "\n"


def _top_parser() -> argparse.ArgumentParser:
    parser = _TopParser(prog="labhour")
    parser.add_argument("--version", action="version", version=f"labhour {VERSION}")
    parser.add_argument("command", choices=_ALL, metavar="COMMAND")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Python's last collection would be a tenth of a gate's time.
    words = list(sys.argv[1:] if argv is None else argv)
    output.prepare_streams()
    json_first = words[:1] == ["--json"]
    name, *rest = words[json_first:] or [""]
    if name not in _ALL:
        _top_parser().parse_args([name] if name else ["--help"])
    args = command_parser(name).parse_args(rest)
    args.json = args.json or json_first
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except Refusal as refusal:
        return output.report_refusal(refusal, args.json)
    except Unchecked as cause:
        return output.report_unchecked(cause, args.json)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has enough, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return output.DONE
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        code = "file_missing" if isinstance(error, FileNotFoundError) else "file_unreadable"
        return output.report_unchecked(Unchecked(code, message, str(error.filename or "")), args.json)
    return status
